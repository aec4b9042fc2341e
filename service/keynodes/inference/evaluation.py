"""Scores a model on a table that has the target."""

from functools import partial

import numpy as np

from keynodes.arrays import Doubles, Mask
from keynodes.errors import InputError
from keynodes.inference.decisions import DecisionRule
from keynodes.inference.fitted import FittedTable
from keynodes.inference.predictor import (
    Check,
    Predictor,
    bounded,
    check_exposure_sent,
    unknown_warning,
)
from keynodes.inference.scoring import ClassTally, NumberTally, Scores
from keynodes.inference.training_range import RangeWarnings
from keynodes.inference.variant_choice import candidates, lacking_error
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.losses import RegressionLoss
from keynodes.results.evaluation import Evaluation, VariantEvaluation
from keynodes.tables import Cells
from keynodes.tables.names import counted, listed, quote


def evaluate(
    model: FittedTable, predictor: Predictor, cells: Cells, check: Check | None = None
) -> Evaluation:
    description, match = model.description, predictor.reader.match(cells)
    actual, warnings = read_targets(model, predictor, cells)
    variants = [one for one in description.variants if match.present.issuperset(one.inputs)]
    if not variants:
        raise lacking_error(description, match, candidates(description, "auto"))
    check_exposure_sent(description, match)
    is_scored = np.asarray(~np.isnan(actual).any(axis=1))
    weights = read_weights(model, predictor, cells, is_scored, warnings)
    new_tally = partial(ClassTally if description.classes else NumberTally, weights)

    # Variants that share a network are scored once.
    named = {model.networks[one.name]: one.name for one in variants}
    all_served = [VariantPredictor(model, name) for name in named.values()]
    widest = max(all_served, key=lambda served: served.used)
    needed = {name for one in variants for name in one.inputs}.difference(widest.columns)
    reading = VariantPredictor(model, widest.variant, sorted(needed))
    place_of = {name: place for place, name in enumerate(reading.columns)}
    tallies = {served.network: new_tally() for served in all_served}
    baseline, range_warnings, said = (
        new_tally(),
        RangeWarnings(reading.training_range),
        list[str](),
    )
    for part, values in predictor.slices(cells, reading.columns, reading.slice_rows, said, check):
        range_warnings.note(part, values)
        truth = actual[part.start - cells.start :][: part.rows]
        if not len(rows := np.flatnonzero(~np.isnan(truth).any(axis=1))):
            continue
        values, truth = values.take(rows, axis=1), truth[rows]
        exposures = predictor.exposures(reading, part)
        exposures = None if exposures is None else exposures[rows]
        constant = np.tile(model.average, (len(rows), 1))
        baseline.add(constant if exposures is None else constant * exposures, truth)
        for served in all_served:
            own = values[[place_of[name] for name in served.columns]]
            tallies[served.network].add(served.answer(own, None, exposures)[0], truth)

    scores = {one.network: _scores(model, tallies[one.network], one.rule) for one in all_served}
    return Evaluation(
        rows=int(is_scored.sum()),
        variants=[
            VariantEvaluation(name=one.name, inputs=one.inputs, **scores[model.networks[one.name]])
            for one in variants
        ],
        baseline=_scores(model, baseline, reading.rule)["metrics"],
        warnings=bounded(
            warnings + unknown_warning(match.unknown) + range_warnings.warnings() + said
        ),
    )


def _scores(
    model: FittedTable, tally: NumberTally | ClassTally, rule: DecisionRule | None
) -> Scores:
    if isinstance(tally, ClassTally):
        return tally.scores(rule, tally.outcomes(rule.positive) if rule else None)
    assert isinstance(model.loss, RegressionLoss)
    return tally.scores(model.loss, model.description.targets, model.description.metric or "rmse")


def read_weights(
    model: FittedTable, predictor: Predictor, cells: Cells, is_scored: Mask, warnings: list[str]
) -> Doubles | None:
    if model.weight_rule is None:
        return None
    name = model.weight_rule.name
    if name not in predictor.reader.match(cells).present:
        warnings.append(f"The table lacks the weights, {quote(name)}, so its rows count alike.")
        return None
    weights = predictor.amounts(cells, name, is_scored)[is_scored]
    if not weights.any():
        raise InputError(f"Every weight in {quote(name)} is zero.")
    return np.asarray(weights / weights.max())


def read_targets(
    model: FittedTable, predictor: Predictor, cells: Cells
) -> tuple[Doubles, list[str]]:
    """`[rows, targets]`, in which NaN is a missing target and -1 a class that is new."""
    present = predictor.reader.match(cells).present
    if lacking := [name for name in model.description.targets if name not in present]:
        raise InputError(f"The table lacks the target, {listed(lacking)}, to score against.")
    values, warnings = predictor.reader.read(cells, model.description.targets)
    missing = int(np.isnan(values).any(axis=0).sum())
    if missing == cells.rows:
        raise InputError(f"No row has a value for the target, {listed(model.description.targets)}.")
    if missing:
        warnings.append(f"Left out for having no target: {counted(missing, 'row')}.")
    is_deviance = model.description.objective.is_deviance
    if is_deviance and len(below := np.flatnonzero((values < 0).any(axis=0))):
        raise InputError(
            f"Row {cells.row_number(below[0])}: the target is negative, so it has no deviance."
        )
    if model.description.classes and (unseen := int((values < 0).sum())):
        warnings.append(
            f"Counted as wrong, for having a class that the model never saw: "
            f"{counted(unseen, 'row')}."
        )
    return values.T, warnings
