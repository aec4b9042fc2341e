"""What a variant keeps of its answers for held-out rows."""

from dataclasses import dataclass

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.inference.intervals import ConformalScale
from keynodes.results.description import ModelDescription
from keynodes.results.evaluation import DecisionCurves, HeldOutFit, TargetFit

_SHOWN_ROWS = 500


@dataclass(frozen=True, eq=False)
class Record:
    """None of the rows' inputs are in it."""

    # For numbers `[2, targets, rows]`: a sample of actual and of predicted values.
    # For classes `[3, 1, pairs]`: an actual class, a predicted one, and how many rows had the two.
    fit: Doubles
    conformal_scale: ConformalScale | None = None
    curves: DecisionCurves | None = None  # for two classes

    @classmethod
    def for_numbers(
        cls, predicted: Doubles, actual: Doubles, conformal_scale: ConformalScale
    ) -> Record:
        step = -(-len(actual) // _SHOWN_ROWS)
        fit = np.array([actual[::step].T, predicted[::step].T])
        fit = fit.take(fit[0, 0].argsort(), axis=2)  # the table's order is not kept
        return cls(fit, conformal_scale)

    @classmethod
    def for_classes(
        cls, actual: Indices, predicted: Indices, classes: int, curves: DecisionCurves | None
    ) -> Record:
        counts = np.bincount(actual * classes + predicted)
        pairs = np.flatnonzero(counts)
        return cls(
            np.array([[pairs // classes], [pairs % classes], [counts[pairs]]], float), curves=curves
        )

    @property
    def nbytes(self) -> int:
        scale = self.conformal_scale
        return self.fit.nbytes + (scale.weights.nbytes + scale.scores.nbytes if scale else 20_000)

    def show(self, variant: str, description: ModelDescription) -> HeldOutFit:
        if classes := description.classes:
            actual, predicted, counts = self.fit[:, 0].astype(np.intp)
            confusion = np.zeros((len(classes), len(classes)), np.intp)
            confusion[actual, predicted] = counts
            rows = int(counts.sum())
            return HeldOutFit(
                variant=variant,
                rows=rows,
                classes=classes,
                confusion=confusion.tolist(),
                positive=description.positive,
                threshold=next(
                    one.threshold for one in description.variants if one.name == variant
                ),
                **dict(self.curves or {}),
            )
        samples = [
            TargetFit(target=target, actual=actual, predicted=predicted)
            for target, actual, predicted in zip(
                description.targets, *self.fit.tolist(), strict=True
            )
        ]
        return HeldOutFit(variant=variant, rows=self.fit.shape[2], samples=samples)
