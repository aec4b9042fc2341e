"""Scores a model on a table that has the target."""

import numpy as np

from keynodes.arrays import Doubles
from keynodes.errors import InputError
from keynodes.inference.fitted import FittedTable
from keynodes.inference.predictor import Predictor, bounded, unknown_warning
from keynodes.inference.training_range import RangeWarnings
from keynodes.inference.variant_choice import candidates, lacking_error
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.results.evaluation import Evaluation, VariantEvaluation
from keynodes.results.metrics import Tally
from keynodes.tables import Cells
from keynodes.tables.names import counted, listed


def evaluate(model: FittedTable, predictor: Predictor, cells: Cells) -> Evaluation:
    description, match = model.description, predictor.reader.match(cells)
    if lacking := [name for name in description.targets if name not in match.present]:
        raise InputError(f"The table lacks the target, {listed(lacking)}, to score against.")
    variants = [one for one in description.variants if match.present.issuperset(one.inputs)]
    if not variants:
        raise lacking_error(description, match, candidates(description, "auto"))
    actual, warnings = _read_targets(model, predictor, cells)

    # Variants that share a network are scored once.
    named = {model.networks[one.name]: one.name for one in variants}
    all_served = [VariantPredictor(model, name) for name in named.values()]
    widest = max(all_served, key=lambda served: served.used)
    needed = {name for one in variants for name in one.inputs}.difference(widest.columns)
    reading = VariantPredictor(model, widest.variant, sorted(needed))
    place_of = {name: place for place, name in enumerate(reading.columns)}
    tallies = {served.network: Tally(description.targets) for served in all_served}
    baseline, range_warnings, said = (
        Tally(description.targets),
        RangeWarnings(reading.training_range),
        list[str](),
    )
    for part, values in predictor.slices(cells, reading.columns, reading.slice_rows, said):
        range_warnings.note(part, values)
        truth = actual[part.start - cells.start :][: part.rows]
        if not len(rows := np.flatnonzero(~np.isnan(truth).any(axis=1))):
            continue
        values, truth = values.take(rows, axis=1), truth[rows]
        add = Tally.add_classes if description.classes else Tally.add_numbers
        add(baseline, np.tile(model.average, (len(rows), 1)), truth)
        for served in all_served:
            own = values[[place_of[name] for name in served.columns]]
            add(tallies[served.network], served.answer(own)[0], truth)

    scores = {network: tally.scores() for network, tally in tallies.items()}
    return Evaluation(
        rows=int((~np.isnan(actual).any(axis=1)).sum()),
        variants=[
            VariantEvaluation(name=one.name, inputs=one.inputs, **scores[model.networks[one.name]])
            for one in variants
        ],
        baseline=baseline.scores()["metrics"],
        warnings=bounded(
            warnings + unknown_warning(match.unknown) + range_warnings.warnings() + said
        ),
    )


def _read_targets(
    model: FittedTable, predictor: Predictor, cells: Cells
) -> tuple[Doubles, list[str]]:
    """`[rows, targets]`, in which NaN is a missing target and -1 a class that is new."""
    values, warnings = predictor.reader.read(cells, model.description.targets)
    missing = int(np.isnan(values).any(axis=0).sum())
    if missing == cells.rows:
        raise InputError(f"No row has a value for the target, {listed(model.description.targets)}.")
    if missing:
        warnings.append(f"Left out for having no target: {counted(missing, 'row')}.")
    if model.description.classes and (unseen := int((values < 0).sum())):
        warnings.append(
            f"Counted as wrong, for having a class that the model never saw: "
            f"{counted(unseen, 'row')}."
        )
    return values.T, warnings
