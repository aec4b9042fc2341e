"""A round of extraction: one set of inputs, with the networks that score it and that serve it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keynodes.arrays import Floats, Mask
from keynodes.key_nodes.optimism import discount
from keynodes.key_nodes.ranking import Evidence
from keynodes.training.committee import Committee, HeldOut, Member
from keynodes.training.problem import Problem

_WORST_FOLD = 1.5  # times the median fold's optimism
_NESTED_SHARE = 0.25  # of a score: one member chooses worse, and more noisily, than all together


@dataclass(frozen=True, eq=False)
class Round:
    """Inputs that were chosen on all the rows do too well on those rows, so they are scored twice.

    In `pooled`, a member for each fold reads the inputs that are served. In `nested`, each reads
    the inputs that it chose without its held-out rows. Where the two agree, they are one network.
    """

    pooled: Evidence
    nested: list[Evidence]
    held_out: HeldOut  # by the pooled members
    errors: Floats  # of each of those rows
    nested_errors: Floats
    committee: Committee  # that is served; its figures allow for `optimism`

    @classmethod
    def of(
        cls,
        problem: Problem,
        pooled: Evidence,
        nested: list[Evidence],
        served: Sequence[Member],
        optimism: float = 1.0,
    ) -> Round:
        """Without `nested` members, `optimism` is that of the round which the set came from."""
        held_out = HeldOut.of(problem, pooled.members)
        errors, own = row_errors(problem, held_out), [one.members[0] for one in nested]
        nested_errors = errors * np.float32(1 if own else optimism)
        if own and own != pooled.members:
            nested_errors = row_errors(problem, HeldOut.of(problem, own))
            _rein_in(
                nested_errors, errors, [np.isin(held_out.rows, m.spec.fold.held_out) for m in own]
            )
        weights = [1 / len(served)] * len(served)
        committee = Committee(pooled.members, list(served), weights, held_out)
        round_ = cls(pooled, nested, held_out, errors, nested_errors, committee)
        return round_.served_by(problem, committee)

    def served_by(self, problem: Problem, committee: Committee) -> Round:
        held_out = discount(problem, committee.held_out, self.optimism)
        return replace(self, committee=replace(committee, held_out=held_out))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.pooled.columns

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def error(self) -> float:
        """As it is reported."""
        return self.committee.held_out.error

    @property
    def optimism(self) -> float:
        """The factor by which choosing the inputs has flattered their mean row error."""
        pooled, nested = self.errors.mean(dtype=float), self.nested_errors.mean(dtype=float)
        return max(1.0, float(nested / pooled)) if pooled else 1.0

    def optimism_of(
        self, problem: Problem, committee: Committee, full: Round, *, is_key: bool
    ) -> float:
        """The same for a committee on these inputs, which can make more of their luck.

        So it may not seem to do better beside `full` than the nested members do. A loss of theirs
        counts only for `key`, since rounds far below it are trained briefly.
        """
        own, fulls, nested, nested_fulls = (
            float(errors.mean(dtype=float)) + 1e-30
            for errors in (
                row_errors(problem, committee.held_out),
                row_errors(problem, full.committee.held_out),
                self.nested_errors,
                full.nested_errors,
            )
        )
        least = nested / nested_fulls if is_key else min(nested / nested_fulls, 1)
        return max(self.optimism, least * fulls / own)

    @property
    def score(self) -> float:
        """The mean row error by which rounds are compared."""
        pooled, nested = self.errors.mean(dtype=float), self.nested_errors.mean(dtype=float)
        return float(pooled + _NESTED_SHARE * (nested - pooled))


def _rein_in(nested: Floats, pooled: Floats, folds: list[Mask]) -> None:
    """One fold that chose far worse than the rest says nothing of the inputs that are served."""
    ratios = np.array(
        [(nested[fold].sum() + 1e-30) / (pooled[fold].sum() + 1e-30) for fold in folds]
    )
    most = _WORST_FOLD * max(float(np.median(ratios)), 1)
    for fold, ratio in zip(folds, ratios.tolist(), strict=True):
        nested[fold] *= min(1, most / ratio)


def row_errors(problem: Problem, held_out: HeldOut) -> Floats:
    """Of the answers as they will be served, once calibrated."""
    targets = problem.targets
    return targets.row_errors(targets.calibrate(held_out.raw, held_out.rows)[1], held_out.rows)


def standard_error(differences: Floats) -> float:
    """Of their mean."""
    return float(differences.std(dtype=float)) / math.sqrt(len(differences))
