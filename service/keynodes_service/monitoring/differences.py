"""How a shadow's answers differ from the alias's, as sums that add up over requests."""

from typing import TYPE_CHECKING, Any

import numpy as np

from keynodes.arrays import Doubles
from keynodes.results.description import ModelDescription
from keynodes.tables.names import counted, quote
from keynodes_service.monitoring.schemas import TargetDifference

if TYPE_CHECKING:
    import keynodes

# Sums begin with the requests, the rows, and the failed and the skipped requests. Then come two
# for each target: of differences and their sizes, or for classes of agreement and its lack.
_COUNTS = 4


def no_sums(about: ModelDescription, *, failed: int = 0, skipped: int = 0) -> Doubles:
    sums = np.zeros(_COUNTS + 2 * len(about.targets))
    sums[:_COUNTS] = 0, 0, failed, skipped
    return sums


def sums_of(given: keynodes.Prediction, shadow: keynodes.Prediction) -> Doubles:
    """Of one request. The shadow may have answered only its first rows."""
    rows = len(shadow.predictions)
    if given.probabilities is None or shadow.probabilities is None:
        gaps = np.subtract(shadow.predictions, given.predictions[:rows]).reshape(rows, -1)
        gaps = gaps.clip(-1e100, 1e100)  # so that sums stay finite
        figures = [*gaps.sum(axis=0), *np.abs(gaps).sum(axis=0)]
    else:
        alike = sum(a == b for a, b in zip(given.predictions, shadow.predictions, strict=False))
        places = {label: place for place, label in enumerate(given.classes or ())}
        own = [place for place, label in enumerate(shadow.classes or ()) if label in places]
        others = [places[label] for label in shadow.classes or () if label in places]
        shared = np.minimum(shadow.probabilities[:, own], given.probabilities[:rows, others])
        figures = [alike, max(rows - shared.sum(), 0)]
    return np.array([1, rows, 0, 0, *figures], float)


def describe_sums(
    sums: Doubles, about: ModelDescription, shadow: str, given: str
) -> dict[str, Any]:
    """The fields of a `Shadow` that come from its sums. `shadow` and `given` are references."""
    requests, rows, failed, skipped = map(int, sums[:_COUNTS])
    first, second = (sums[_COUNTS:] / max(rows, 1)).reshape(2, -1).tolist()
    fields: dict[str, Any] = dict.fromkeys(["differences", "agreement", "probability_difference"])
    if not rows:
        finding = f"{shadow} has answered nothing yet"
    elif about.classes:
        fields |= {"agreement": first[0], "probability_difference": second[0]}
        finding = f"{shadow} answers as {given} does in {first[0]:.1%} of {counted(rows, 'row')}"
    else:
        fields["differences"] = [
            TargetDifference(target=target, mean_difference=mean, mean_absolute_difference=size)
            for target, mean, size in zip(about.targets, first, second, strict=True)
        ]
        finding = (
            f"In {counted(rows, 'row')}, {shadow} differs from {given} by {second[0]:.3g} in "
            f"{quote(about.targets[0])} on average, and runs {abs(first[0]):.3g} "
            f"{'lower' if first[0] < 0 else 'higher'}"
        )
    refusals = f"; it refused {counted(failed, 'request')} that {given} answered" * bool(failed)
    return fields | {
        "finding": f"{finding}{refusals}.",
        "requests": requests,
        "rows": rows,
        "failed_requests": failed,
        "skipped_requests": skipped,
    }
