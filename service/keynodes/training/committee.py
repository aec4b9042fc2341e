"""The networks that are averaged into a model, and their predictions for held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.network.network import Network, join
from keynodes.options.algorithm import Algorithm, Effort
from keynodes.training.examples import Examples
from keynodes.training.folds import Fold
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class MemberSpec:
    """How a member is trained. It keeps its recipe and its rows through every round."""

    number: int
    recipe: Recipe
    fold: Fold


@dataclass(frozen=True, eq=False)
class Member:
    network: Network
    spec: MemberSpec
    held_out_raw: Floats

    @classmethod
    def scored(cls, network: Network, spec: MemberSpec, examples: Examples) -> Member:
        return cls(network, spec, network.forward(examples.inputs.take(spec.fold.held_out)))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.network.encoder.columns


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Answers for rows that the networks which gave them never learned from."""

    rows: Indices
    raw: Floats  # [rows, outputs]
    error: float

    @classmethod
    def pool(cls, problem: Problem, folds: Sequence[Fold], raw: Sequence[Floats]) -> HeldOut:
        """Where several members hold out the same row, they answer it together."""
        rows, places, counts = np.unique(
            np.concatenate([fold.held_out for fold in folds]),
            return_inverse=True,
            return_counts=True,
        )
        pooled = np.zeros((len(rows), problem.targets.size), np.float32)
        ends = np.cumsum([len(part) for part in raw])
        for own, part in zip(np.split(places, ends[:-1]), raw, strict=True):
            pooled[own] += part
        pooled /= counts[:, None]
        return cls(rows, pooled, problem.targets.error(pooled, rows))

    @classmethod
    def of(cls, problem: Problem, members: Sequence[Member]) -> HeldOut:
        """The error is that of calibrated answers, as they will be served."""
        folds = [member.spec.fold for member in members]
        return cls.calibrated(problem, folds, [member.held_out_raw for member in members])

    @classmethod
    def calibrated(cls, problem: Problem, folds: Sequence[Fold], raw: Sequence[Floats]) -> HeldOut:
        pooled = cls.pool(problem, folds, raw)
        _, calibrated = problem.targets.calibrate(pooled.raw, pooled.rows)
        return replace(pooled, error=problem.targets.error(calibrated, pooled.rows))


@dataclass(frozen=True)
class Selection:
    """What a committee was selected under, and from: enough to select one on fewer columns."""

    algorithm: Algorithm
    effort: Effort
    names: list[str]  # of the portfolio's entries that were picked


@dataclass(frozen=True, eq=False)
class Committee:
    cv_members: list[Member]  # of one cheap recipe, one for each fold
    members: list[Member]  # served; those that learned from every row hold none out
    weights: list[float]
    held_out: HeldOut  # what the served members' recipes answer, out of fold
    selection: Selection | None = None
    is_cut_short: bool = False  # by the time limit

    @classmethod
    def of(cls, problem: Problem, members: Sequence[Member]) -> Committee:
        """These members, scored on their own held-out rows. Wide ones weigh more."""
        widths = [member.spec.recipe.node_batches[0] for member in members]
        weights = [width / sum(widths) for width in widths]
        return cls(list(members), list(members), weights, HeldOut.of(problem, members))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.members[0].columns

    def network(self) -> Network:
        """Averaged before the output function, the members are one wider hidden layer."""
        return join([member.network for member in self.members], self.weights)
