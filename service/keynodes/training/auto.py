"""Trains the committee: cross-validate the portfolio, select an ensemble, refit it on all rows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keynodes.options.algorithm import Algorithm, Effort
from keynodes.training.association import screen_columns
from keynodes.training.committee import Committee, HeldOut, Member, MemberSpec, Selection
from keynodes.training.folds import Fold
from keynodes.training.growth import grow, grow_from, linear_network
from keynodes.training.portfolio import Entry, load_portfolio, make_recipe
from keynodes.training.problem import PARTS, Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run
from keynodes.training.screening import FEWEST_SCREENED
from keynodes.training.trials import Comparison, Stage, Trials, folds_with
from keynodes.training.warm_start import successor


class Budget(NamedTuple):
    entries: int  # from the top of the portfolio
    picks: int  # of ensemble selection
    refits: int  # picks that are trained again on all rows; the folds' members stand for others
    noisy_refits: int | None  # if set, a noisy table gets that many, and only the cheap recipes
    racing_rows: int  # held-out rows that decide which recipes go on to further folds
    scoring_rows: int  # held-out rows that the ensemble is picked and scored on
    passes: float  # of the one recipe of a job that uses no portfolio


_CHEAP = 2.0  # the most that a recipe may cost to be trained again and again, as extraction does
BUDGETS = {
    "fast": Budget(3, 3, 1, None, 1_500, 1_500, 1.0),
    "balanced": Budget(22, 12, 12, 4, 2_500, 15_000, 1.5),
    "best": Budget(41, 32, 32, None, 6_000, 30_000, 3.0),
}
_FEW_ROWS, _FAST_FOLDS = 200, 3  # from this many rows, `fast` has at most this many folds
_FEWEST_ENTRIES, _ROWS_AN_ENTRY = 4, 30
_NOISY = 0.5  # of a constant's error, left by the cheap recipes
_WORTH_MIXING = 0.02  # of the error: where a mix of them gains that, more recipes gain more
_MOST_WEIGHTS = 1_000_000  # of a recipe with more than the usual nodes
_LINEAR_ROWS = 2_000  # with more, direct links alone do not repay their time for classes
_SCREENED = 3  # entries that are also tried on the columns that pass screening
_RACE, _TRIALS = 0.5, 0.7  # how much of the committee's time and progress each has used by its end
_MEMBER, _REFIT = 97, 96  # name the streams of random numbers


def count_folds(algorithm: Algorithm, effort: Effort, rows: int) -> int:
    if algorithm.committee or algorithm.hidden_nodes:
        return algorithm.committee or 1
    if effort == "fast" and rows >= _FEW_ROWS:
        return min(_FAST_FOLDS, -(-PARTS * BUDGETS[effort].scoring_rows // rows))
    return PARTS


def most_nodes(algorithm: Algorithm, effort: Effort, rows: int, height: int) -> int:
    """How many hidden nodes the committee can have before any are dropped."""
    widest = max(entry.nodes for entry in _entries(algorithm, effort, rows, height))
    members = count_folds(algorithm, effort, rows)
    if _is_free(algorithm):
        members = BUDGETS[effort].picks  # and some of the folds' members, most of which are dropped
    return algorithm.hidden_nodes or members * sum(algorithm.node_batches or [widest])


def choose_recipes(problem: Problem, algorithm: Algorithm, effort: Effort) -> list[Recipe]:
    """The default recipe, once for each fold."""
    entry = Entry(passes=BUDGETS[effort].passes)
    return _for_each_fold(make_recipe(entry, problem, problem.encoder, algorithm), problem)


def train_committee(
    problem: Problem, algorithm: Algorithm, effort: Effort, run: Run, progress_end: float = 1.0
) -> Committee:
    """`progress_end` is the committee's share of the whole run: of its progress and its time."""
    entries = _entries(algorithm, effort, len(problem.y), problem.encoder.height)
    if _is_free(algorithm):
        selection = Selection(algorithm, effort, [entry.name for entry in entries])
        return _select(problem, problem.encoder.columns, selection, run, progress_end)

    # The job has shaped the committee, so the portfolio only suggests its one recipe.
    start, recipe = 0.0, make_recipe(entries[0], problem, problem.encoder, algorithm)
    if len(entries) > 1:
        rivals = [make_recipe(entry, problem, problem.encoder, algorithm) for entry in entries]
        small = [
            replace(rival, node_batches=(min(entry.nodes, algorithm.hidden_nodes or entry.nodes),))
            for rival, entry in zip(rivals, entries, strict=True)
        ]
        trials, everyone = Trials(problem, problem.encoder.columns, small, run), range(len(small))
        folds = min(PARTS, folds_with(problem, BUDGETS[effort].racing_rows))
        start = _RACE * progress_end
        trials.fit(dict.fromkeys(everyone, folds), Stage(start, (0, start)))
        recipe = rivals[trials.compare(everyone, folds).pick(1)[0]]
    return fit_committee(problem, _for_each_fold(recipe, problem), run, progress_end, start)


def refit_committee(
    committee: Committee, problem: Problem, columns: Collection[str], run: Run
) -> Committee:
    """The committee for some of its columns."""
    width = len(columns) / len(committee.columns)
    if selection := committee.selection:
        if width < 0.5:  # so different a table may want recipes that were not picked
            size = len(problem.y), problem.examples(columns).encoder.height
            entries = _entries(selection.algorithm, selection.effort, *size)
            selection = replace(selection, names=[entry.name for entry in entries])
        return _select(problem, columns, selection, run, None)

    examples = problem.examples(columns)
    everyone = list(dict.fromkeys(committee.cv_members + committee.members))

    def refit(member: Member) -> Member:
        random = run.random(_REFIT, len(columns), member.spec.number)
        return successor(member, examples, width, random, Log(run))

    new = dict(zip(everyone, run.map(refit, everyone), strict=True))
    cv_members, members = (
        [new[m] for m in own] for own in (committee.cv_members, committee.members)
    )
    return Committee(cv_members, members, committee.weights, HeldOut.of(problem, cv_members))


def all_rows(problem: Problem) -> Fold:
    """Every row that a served member may learn from, with none held out."""
    fold = problem.serving_folds[0]
    rows = np.unique(np.concatenate([fold.training, fold.held_out, fold.stopping]))
    return Fold(np.random.default_rng(0).permutation(rows), rows[:0])


def _select(
    problem: Problem, columns: Collection[str], selection: Selection, run: Run, share: float | None
) -> Committee:
    """`share` is of the run's progress and time. None reports no progress, and takes any time."""
    budget, start = BUDGETS[selection.effort], run.time_used
    time = max((share or 1.0) - start, (1 - start) / 2)
    entries = {entry.name: entry for entry in load_portfolio() if entry.name in selection.names}
    recipes = _recipes(problem, columns, list(entries.values()), selection.algorithm)
    trials = Trials(problem, columns, recipes, run)

    def stage(first: float, last: float) -> Stage:
        deadline = start + last * time
        return Stage(deadline, (first * share, last * share), "full") if share else Stage(deadline)

    folds = folds_with(problem, budget.racing_rows)
    affordable = [one for one, recipe in enumerate(recipes) if entries[recipe.name].cost <= _CHEAP]
    everyone = affordable if budget.noisy_refits else list(range(len(recipes)))
    middle = _RACE * len(everyone) / len(recipes)
    trials.fit(dict.fromkeys(everyone, folds), stage(0, middle))
    race = trials.compare(everyone, folds)
    # Extraction keeps to the first recipe where it can, or each seed's would find other key nodes.
    usual = race.pick(1, [one for one in everyone if recipes[one].name == recipes[0].name])[0]
    rival = race.pick(1, affordable)[0]
    cheap = rival if race.is_far_better(rival, usual) else usual
    refits = budget.refits
    if budget.noisy_refits and _is_noisy(race, budget.picks):
        refits = budget.noisy_refits
    elif len(everyone) < len(recipes):
        everyone = list(range(len(recipes)))
        trials.fit(dict.fromkeys(everyone, folds), stage(middle, _RACE))
        race = trials.compare(everyone, folds)

    # Dropping recipes flatters the rows that chose, so it is done only where it saves folds.
    more = folds_with(problem, budget.scoring_rows)
    finalists = sorted({cheap, *race.pick(budget.picks)}) if more > folds else everyone
    wanted = {cheap: len(problem.folds)} | {one: more for one in finalists if one != cheap}
    trials.fit(wanted, stage(_RACE, _TRIALS))
    final = trials.compare(finalists, more)
    picks = final.pick(budget.picks)

    can_serve_folds = problem.serving_folds is problem.folds  # or they miss the latest rows
    again = picks[:refits] if can_serve_folds else picks
    last = stage(_TRIALS, 1)
    refitted = _refit(problem, columns, [trials.for_all_rows(one) for one in again], run, last)
    members, weights = [], []
    for one, count in Counter(picks).items():
        own = [
            member for pick, member in zip(again, refitted, strict=True) if member and pick == one
        ]
        groups = [own] if own else []
        # Where overfitting ends training early, the folds' own stops guard against a wrong one.
        if len(own) < count or (trials.stops_early(one) and can_serve_folds):
            groups.append(trials.members(one))
        weight = final.scales[one] * count / len(picks) / len(groups)
        members += [member for group in groups for member in group]
        weights += [weight / len(group) for group in groups for _ in group]
    names = sorted({recipes[one].name for one in (cheap, *picks)})
    return Committee(
        trials.members(cheap),
        members,
        weights,
        final.held_out(budget.picks),
        replace(selection, names=names),
        is_cut_short=trials.is_cut_short or None in refitted,
    )


def _is_noisy(race: Comparison, picks: int) -> bool:
    return race.unexplained() >= _NOISY and race.gain_of_mixing(picks) < _WORTH_MIXING


def _refit(
    problem: Problem,
    columns: Collection[str],
    recipes: Sequence[Recipe],
    run: Run,
    stage: Stage,
) -> list[Member | None]:
    """Each recipe on all the rows, or None if there was no time for it."""
    examples, fold, first = problem.examples(columns), all_rows(problem), 2 * len(problem.folds)
    needs_linear = any(recipe.direct_links and not recipe.screening for recipe in recipes)
    linear = linear_network(examples, fold) if needs_linear else None

    def fit(index: int) -> Member | None:
        if run.time_used > stage.deadline:
            return None
        spec = MemberSpec(first + index, recipes[index], fold)
        random = run.random(_REFIT, len(columns), index)
        log = Log(run, None, stage.part(index, len(recipes)))
        network = grow_from(linear, examples, fold, spec.recipe, random, log).network
        return None if run.is_out_of_time else Member.scored(network, spec, examples)

    return run.map(fit, range(len(recipes)))


def fit_committee(
    problem: Problem, recipes: Sequence[Recipe], run: Run, progress_end: float, start: float = 0.0
) -> Committee:
    """A member for each fold. Under validation by time, others that see the latest rows serve."""
    examples, count = problem.examples(problem.encoder.columns), len(problem.folds)
    is_shared = problem.serving_folds is problem.folds
    folds = problem.folds if is_shared else problem.folds + problem.serving_folds

    def fit(number: int) -> Member | None:
        if run.is_out_of_time and number % count:
            return None
        spec = MemberSpec(number, recipes[number % count], folds[number])
        log = Log(
            run,
            None if number else "full",
            Stage(1, (start, progress_end)).part(number, len(folds)),
        )
        network = grow(examples, spec.fold, spec.recipe, run.random(0, number), log)
        return Member.scored(network, spec, examples)

    fitted = run.map(fit, range(len(folds)))
    cv_members, members = list(filter(None, fitted[:count])), list(filter(None, fitted[-count:]))
    held_out = HeldOut.of(problem, cv_members)
    served = Committee.of(problem, members)
    return replace(
        served, cv_members=cv_members, held_out=held_out, is_cut_short=run.is_out_of_time
    )


def _is_free(algorithm: Algorithm) -> bool:
    """Whether the job leaves the committee's shape to the portfolio."""
    is_shaped = algorithm.committee or algorithm.hidden_nodes or algorithm.node_batches
    return algorithm.portfolio and not (is_shaped or algorithm.prunes)


def _entries(algorithm: Algorithm, effort: Effort, rows: int, height: int) -> list[Entry]:
    """`height` is the number of weights into a node."""
    budget = BUDGETS[effort]
    if not algorithm.portfolio:
        return [Entry(passes=budget.passes)]
    allows_linear = _is_free(algorithm) and algorithm.direct_links is not False
    # Few rows cannot tell many recipes apart.
    count = min(budget.entries, max(budget.entries // 3, _FEWEST_ENTRIES, rows // _ROWS_AN_ENTRY))
    widest = max(Entry().nodes, _MOST_WEIGHTS // height)
    entries = [entry for entry in load_portfolio()[:count] if entry.nodes <= widest]
    return [entry for entry in entries if entry.nodes or allows_linear]


def _recipes(
    problem: Problem, columns: Collection[str], entries: Sequence[Entry], algorithm: Algorithm
) -> list[Recipe]:
    examples = problem.examples(columns)
    if problem.targets.classes and len(problem.y) > _LINEAR_ROWS:
        entries = [entry for entry in entries if entry.nodes]
    recipes = [make_recipe(entry, problem, examples.encoder, algorithm) for entry in entries]
    if len(columns) < FEWEST_SCREENED:
        return recipes
    if len(screen_columns(examples, problem.folds[0].training)) > len(columns) / 2:
        return recipes
    return [replace(recipe, screening=True) for recipe in recipes[:_SCREENED]] + recipes


def _for_each_fold(recipe: Recipe, problem: Problem) -> list[Recipe]:
    members = len(problem.folds)
    if nodes := recipe.algorithm.hidden_nodes:
        return [replace(recipe, node_batches=((nodes + i) // members,)) for i in range(members)]
    return [recipe] * members
