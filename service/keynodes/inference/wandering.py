"""How far a wandering level may have moved, which widens a band with a row's distance in time."""

import numpy as np

from keynodes.arrays import Doubles
from keynodes.encoding.encoder import Encoder


def level_variances(encoder: Encoder, values: Doubles, outputs: int) -> Doubles:
    """`[rows, outputs]` in the targets' units, for `[columns, rows]` of values."""
    variances = np.zeros((values.shape[1], outputs))
    for feature in encoder.numbers:
        if (level := feature.time_level) and level.output < outputs:
            times = values[encoder.columns.index(feature.column)]
            variances[:, level.output] = level.variance(times)
    return variances
