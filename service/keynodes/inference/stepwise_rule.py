"""When to stop measuring a row: a rule for each setting, set on the held-out rows.

The steps are the variants that lead to `key`, smallest first. What more steps would gain for a row
is taken to be in proportion to the uncertainty of its answer. A row stops once that gain is under
a price for each unit of cost, and a setting is about the highest price that bounds the error.
"""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.inference.decisions import DecisionRule
from keynodes.inference.fitted import FittedTable
from keynodes.inference.kernels import are_familiar
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.losses import Targets
from keynodes.options import KeyNodeOptions
from keynodes.planning import Plan
from keynodes.results.report import Step, StepwiseReport, StepwiseSetting
from keynodes.training.committee import HeldOut
from keynodes.training.problem import Problem

# How far above `key`'s error each setting may go, relatively.
_SETTINGS = {"careful": 0.005, "balanced": 0.03, "cheap": 0.05, "cheapest": 0.15}
_DEFAULT = "balanced"
_PRICES = 96
_NO_SAVING = 0.01  # of the bill
_DOUBTS = 2  # standard errors
_MOST_ROWS, _MOST_NUMBER_ROWS, _MOST_CELLS = 20_000, 3_000, 400_000


def class_uncertainty(probabilities: Doubles, rule: DecisionRule | None) -> Doubles:
    """The Gini impurity, which is the Brier score to be expected. It peaks at the threshold."""
    if rule is None:
        return np.asarray(1 - np.einsum("rc,rc->r", probabilities, probabilities))
    chances = _centred(probabilities[:, rule.positive], rule)
    return 2 * chances * (1 - chances)


def _centred(chances: Doubles, rule: DecisionRule) -> Doubles:
    """The odds scaled so that the threshold lies at one half."""
    threshold = min(max(rule.threshold, 1e-6), 1 - 1e-6)
    return chances * (1 - threshold) / (chances * (1 - 2 * threshold) + threshold)


def is_coherent(report: StepwiseReport, inputs: Mapping[str, list[str]]) -> bool:
    """Whether a stored report fits the variants with these `inputs`."""
    measured: set[str] = set()
    for step in report.steps:
        measured.update(step.measure)
        if step.variant not in inputs or not measured.issuperset(inputs[step.variant]):
            return False
    return (
        report.steps[-1].variant == "key"
        and report.default in {one.name for one in report.settings}
        and all(len(one.stop_below) == len(report.steps) - 1 for one in report.settings)
    )


def number_uncertainty(served: VariantPredictor, values: Doubles) -> Doubles:
    """The squared miss to be expected, which sets the band's width.

    It is for a unit of exposure, in deviations of the targets. With a gap or a value far out of
    range it is infinite.
    """
    misses = served.expected_misses(values, served.plain(values)) / served.loss.scales
    uncertainty: Doubles = np.einsum("rt,rt->r", misses, misses)
    if not are_familiar(values, (known := served.training_range).bounds):
        uncertainty[(known.gaps(values) | (known.excess(values) > 0)).any(axis=0)] = np.inf
    return uncertainty


def fit_stepwise(
    model: FittedTable, plan: Plan, problem: Problem, held_out: Mapping[str, HeldOut]
) -> StepwiseReport | None:
    """`held_out` has each variant's answers. There are no steps without `key`."""
    if "key" not in held_out:
        return None
    steps, targets = _steps(model, plan.key_nodes), problem.targets
    scored = [held_out[step.variant] for step in steps]
    rows = reduce(np.intersect1d, [one.rows for one in scored])
    most = min(_MOST_ROWS if targets.classes else _MOST_NUMBER_ROWS, _MOST_CELLS // targets.size)
    if len(rows) > most:
        rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    raw = np.array(
        [targets.calibrate(one.raw, one.rows)[1][np.searchsorted(one.rows, rows)] for one in scored]
    )
    errors, weights = targets.row_errors(raw, rows), targets.weights(rows)
    answers, decision = targets.loss.inverse_link(raw), model.decision_rule("key")
    if targets.classes:
        each_step = [class_uncertainty(model.loss.decode(one), decision) for one in raw[:-1]]
    else:
        each_step = [_band_uncertainty(model, problem, step, rows) for step in steps[:-1]]
    uncertainty = np.array(each_step).reshape(-1, len(rows))
    outcomes = _Outcomes(decision, targets, raw, rows) if decision else None
    costs = np.array([step.cost for step in steps])
    sizes = np.cumsum([len(step.measure) for step in steps])
    gains = _gains(
        outcomes.centred[..., None] if outcomes else answers, uncertainty, costs, weights
    )

    rules = _rules(gains, uncertainty)
    stops = [_last_steps(uncertainty, rule) for rule in rules]
    each = np.arange(len(rows))

    def relative(errors: Floats | Doubles) -> Doubles:
        totals = np.array([errors[stop, each].sum(dtype=float) for stop in stops]) + 1e-30
        return np.asarray((totals / totals[0]) ** targets.loss.error_power - 1)

    harm = changes = relative(errors)
    if not targets.classes:  # a number's misses have no bound, so a saving must be beyond doubt
        doubts = [(errors[stop, each] - errors[-1]).std() for stop in stops]
        scale = targets.loss.error_power / (errors[-1].mean(dtype=float) * len(rows) ** 0.5 + 1e-30)
        harm = changes + _DOUBTS * scale * np.array(doubts)
    elif outcomes and model.description.objective.decision:
        # What counts then is the side of the threshold, and that no positives are lost.
        found = np.array([outcomes.rates(stop)["sensitivity"] for stop in stops])
        harm = np.maximum(relative(outcomes.errors), 2 * (found[0] - found))
    key_error = next(one.error for one in model.description.variants if one.name == "key")
    bills = np.array([np.average(costs[stop], weights=weights) for stop in stops])

    def setting(name: str, tolerance: float) -> StepwiseSetting:
        allowed = np.flatnonzero(harm <= tolerance)
        # The last of the tolerance often buys next to nothing, and is then better left unspent.
        place = int(allowed[bills[allowed] <= (1 + _NO_SAVING) * bills[allowed[-1]]][0])
        return StepwiseSetting(
            name=name,
            mean_inputs=float(np.average(sizes[stops[place]], weights=weights)),
            mean_cost=float(bills[place]),
            error=key_error * (1 + changes[place]),
            error_change=changes[place],
            stop_below=rules[place].tolist(),
            **(outcomes.rates(stops[place]) if outcomes else {}),
        )

    settings = [setting(*pair) for pair in _SETTINGS.items()]
    return StepwiseReport(steps=steps, settings=settings, default=_DEFAULT)


def _steps(model: FittedTable, options: KeyNodeOptions) -> list[Step]:
    variants = sorted(model.description.variants, key=lambda one: len(one.inputs))
    key = next(one for one in variants if one.name == "key")
    smaller = [one for one in variants if len(one.inputs) < len(key.inputs)]
    steps: list[Step] = []
    measured: set[str] = set()
    for variant in [*smaller, key]:
        wanted = set(variant.inputs)
        if variant is not key and not options.leads_to(measured | wanted, key.inputs):
            continue
        for group in options.groups:  # asked for together, or it would be paid for twice
            if not wanted.isdisjoint(group.inputs):
                wanted.update(set(group.inputs).intersection(key.inputs))
        added = [one.name for one in model.description.inputs if one.name in wanted - measured]
        measured.update(added)
        cost = options.bill(measured)
        if steps and cost == steps[-1].cost:  # there is nothing to save by stopping between them
            added = steps.pop().measure + added
        steps.append(Step(measure=added, variant=variant.name, cost=cost))
    return steps


class _Outcomes:
    """For two classes: how the held-out rows fare at `key`'s threshold, after each step."""

    def __init__(self, rule: DecisionRule, targets: Targets, raw: Floats, rows: Indices) -> None:
        chances = np.array([targets.loss.decode(one)[:, rule.positive] for one in raw])
        is_positive, weights = targets.y[rows, 0] == rule.positive, targets.weights(rows)
        weights = np.ones(len(rows), np.float32) if weights is None else weights
        self.centred, self._is_called = _centred(chances, rule), chances >= rule.threshold
        self._positives, self._negatives = weights * is_positive, weights * ~is_positive
        # The Brier score, with each class weighted as the threshold implies.
        stakes = np.where(is_positive, 1 - rule.threshold, rule.threshold)
        self.errors: Doubles = (self.centred - is_positive) ** 2 * stakes * weights

    def rates(self, last_steps: Indices) -> dict[str, float]:
        is_called = self._is_called[last_steps, np.arange(len(last_steps))]
        return {
            "sensitivity": float(self._positives[is_called].sum() / (self._positives.sum() or 1)),
            "specificity": float(self._negatives[~is_called].sum() / (self._negatives.sum() or 1)),
        }


def _band_uncertainty(model: FittedTable, problem: Problem, step: Step, rows: Indices) -> Doubles:
    served = VariantPredictor(model, step.variant)
    places = np.array([problem.encoder.columns.index(name) for name in served.columns])
    uncertainty = number_uncertainty(served, problem.values[np.ix_(places, rows)])
    most = uncertainty.max(where=np.isfinite(uncertainty), initial=1e-30)
    return np.asarray(np.minimum(uncertainty, most))


def _gains(
    answers: Floats | Doubles, uncertainty: Doubles, costs: Doubles, weights: Floats | None
) -> Doubles:
    """By step: the most that going on gains, for a unit of cost and of uncertainty.

    A gain is how much nearer the answers come to `key`'s, which is less noisy than their error.
    """
    distances = np.average(((answers - answers[-1]) ** 2).sum(axis=2), axis=1, weights=weights)
    gains = np.empty(len(uncertainty))
    for step, own in enumerate(uncertainty):
        slopes = (distances[step] - distances[step + 1 :]) / (costs[step + 1 :] - costs[step])
        gains[step] = max(slopes.max(), 1e-30) / (np.average(own, weights=weights) + 1e-30)
    return gains


def _rules(gains: Doubles, uncertainty: Doubles) -> Doubles:
    """`[prices, steps]`: the thresholds, from never stopping early to always doing so."""
    if not len(gains):
        return np.zeros((1, 0))
    worth = gains[:, None] * uncertainty[:, :2_000]
    low, high = max(np.quantile(worth, 0.02), 1e-7 * worth.max()), 1.01 * worth.max()
    prices = np.append(0, np.geomspace(low + 1e-300, high + 1e-300, _PRICES))
    return np.asarray(prices[:, None] / gains)


def _last_steps(uncertainty: Doubles, stop_below: Doubles) -> Indices:
    is_last = np.vstack([uncertainty < stop_below[:, None], np.ones(uncertainty.shape[1], bool)])
    return np.asarray(is_last.argmax(axis=0))
