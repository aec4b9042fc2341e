"""How strongly a network's answers follow each input, and how far those responses go together.

This is the expected outer product of the gradient, with shuffles for derivatives. With the inputs'
correlations it predicts what any set of inputs would lose.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Mask
from keynodes.key_nodes.influence import shuffled_outputs
from keynodes.training.committee import Member
from keynodes.training.examples import Examples

MOST_CORRELATED = 200  # inputs; among more, sample correlations are mostly chance
ROWS = 1_000  # that a member is measured on
_MOST_VALUES, _FEWEST_ROWS = 4_000_000, 100  # columns × rows × outputs


class Shuffles(NamedTuple):
    """What shuffling each input does to one network, in units of the row error."""

    # `[columns, columns]`, or only the diagonal for very many columns. It reads no target.
    sensitivity: Doubles
    # `[3, columns]`, summed over the held-out rows: the rise in error, its square, and the rise
    # to be expected if all that the network learned of the input were real.
    rises: Doubles


def measure_shuffles(
    member: Member,
    examples: Examples,
    score: float,
    summaries: Floats | None = None,
    rows: Indices | None = None,
) -> Shuffles:
    """On the member's held-out rows and then its others, unless `rows` are given.

    `score` is the mean row error. Without `summaries`, `[columns, all rows]`, only the diagonal.
    """
    network, fold, targets = member.network, member.spec.fold, examples.targets
    most = int(np.clip(_MOST_VALUES // (len(member.columns) * targets.size), _FEWEST_ROWS, ROWS))
    scored = fold.held_out[: most if rows is None else 0]
    rows = np.concatenate([scored, fold.training[:most] if rows is None else rows])[:most]
    inputs, partners = examples.inputs.take(rows), np.roll(np.arange(len(rows)), 1)
    values = examples.values[:, rows] if examples.encoder.has_pairs else None
    raw, shuffled = network.forward(inputs), shuffled_outputs(network, inputs, partners, values)
    answers, first = targets.loss.inverse_link(raw), slice(len(scored))

    excess = targets.loss.excess_errors(shuffled, answers, score)
    if (weights := targets.weights(rows)) is not None:
        excess *= weights
    rises = targets.row_errors(shuffled[:, first], scored) - targets.row_errors(raw[first], scored)
    sums = np.sum([rises, np.square(rises, dtype=float), excess[:, first]], axis=2, dtype=float)
    excess /= np.float32(2 * len(rows))  # a shuffle moves an input by twice its variance
    if summaries is None or len(summaries) > MOST_CORRELATED:
        return Shuffles(excess.sum(axis=1, dtype=float), sums)
    changes, own = targets.loss.inverse_link(shuffled) - answers, summaries[:, rows]
    lengths = np.sqrt(excess / (np.einsum("cro,cro->cr", changes, changes) + np.float32(1e-30)))
    changes *= np.copysign(lengths, own[:, partners] - own)[:, :, None]
    slopes = changes.reshape(len(own), -1).astype(float)
    return Shuffles(slopes @ slopes.T, sums)


def are_unconfirmed(shuffles: Sequence[Shuffles]) -> Mask:
    """Whether held-out rows bear out under half of an input's effect, and that within chance."""
    rise, squares, expected = np.sum([one.rises for one in shuffles], axis=0)
    return np.asarray((rise < expected / 2) & (rise < 2 * np.sqrt(squares)))


def pass_on(sensitivity: Doubles, correlations: Doubles, kept: Indices) -> Doubles:
    """The sensitivity of the kept inputs, once they stand in for the others as far as they can."""
    slopes = np.linalg.solve(correlations[np.ix_(kept, kept)], correlations[kept])
    return np.asarray(slopes @ sensitivity @ slopes.T)


def gains_of_adding(sensitivity: Doubles, correlations: Doubles, kept: Indices) -> Doubles:
    """By input: the error that it would win back, were it added to the kept ones."""
    slopes = np.linalg.solve(correlations[np.ix_(kept, kept)], correlations[kept])
    unexplained = correlations - correlations[:, kept] @ slopes
    gains = np.einsum("ij,ij->i", unexplained @ sensitivity, unexplained)
    return np.asarray(gains / (unexplained.diagonal() + 1e-9))


class NetworkLosses:
    """What the networks would lose with each input, as inputs go one after another.

    Only the part of an input that the remaining ones cannot predict is lost with it. The rest of
    its influence passes to them, so of two near copies one goes early and the other late.
    """

    def __init__(self, sensitivity: Doubles, correlations: Doubles) -> None:
        self._sensitivity, self._precision = sensitivity.copy(), np.linalg.inv(correlations)

    def each(self, inputs: Indices) -> Doubles:
        return np.asarray(self._sensitivity.diagonal()[inputs] / self._precision.diagonal()[inputs])

    def together(self, inputs: Indices) -> float:
        block = np.ix_(inputs, inputs)
        return float(np.linalg.solve(self._precision[block], self._sensitivity[block]).trace())

    def drop(self, gone: int) -> None:
        sensitivity, precision = self._sensitivity, self._precision
        slopes = -precision[gone] / precision[gone, gone]
        passed = slopes[:, None] * (sensitivity[gone] + sensitivity[gone, gone] / 2 * slopes)
        sensitivity += passed + passed.T
        precision += slopes[:, None] * precision[gone]
