"""Members that each learn from their own rows, and are scored on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.network.network import Network
from keynodes.training.folds import Fold
from keynodes.training.learner import Examples
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Member:
    network: Network
    recipe: Recipe
    fold: Fold
    held_out_sums: Floats

    @classmethod
    def scored(cls, network: Network, recipe: Recipe, fold: Fold, examples: Examples) -> "Member":
        return cls(network, recipe, fold, network.forward(examples.inputs.take(fold.held_out)))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.network.encoder.columns


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Answers for rows that the networks which gave them never learned from."""

    rows: Indices
    sums: Floats  # [rows, outputs]
    error: float

    @classmethod
    def pool(cls, problem: Problem, folds: Sequence[Fold], sums: Sequence[Floats]) -> "HeldOut":
        """Where several members hold out the same row, they answer it together."""
        rows, places, counts = np.unique(
            np.concatenate([fold.held_out for fold in folds]),
            return_inverse=True,
            return_counts=True,
        )
        pooled = np.zeros((len(rows), problem.targets.size), np.float32)
        ends = np.cumsum([len(part) for part in sums])
        for own, part in zip(np.split(places, ends[:-1]), sums, strict=True):
            pooled[own] += part
        pooled /= counts[:, None]
        errors = problem.targets.row_errors(pooled, problem.wanted[rows])
        return cls(rows, pooled, problem.targets.error(errors.mean(dtype=float)))

    @classmethod
    def of(cls, problem: Problem, members: Sequence[Member]) -> "HeldOut":
        return cls.pool(problem, [m.fold for m in members], [m.held_out_sums for m in members])
