"""Members that each learn from their own rows, and are scored on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.network.network import Network, join
from keynodes.training.calibration import fit_scale
from keynodes.training.folds import Fold
from keynodes.training.learner import Examples
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Seat:
    """A place on the committee. It keeps its recipe and its rows through every round."""

    number: int
    recipe: Recipe
    fold: Fold


@dataclass(frozen=True)
class Seats:
    scouts: list[Seat]  # whose held-out rows score each round
    regulars: list[Seat]  # served; the scouts themselves, unless those may not see the latest rows
    reserves: list[Seat]  # served where accuracy counts most; they learn from nearly every row

    @classmethod
    def of(cls, problem: Problem, recipes: Sequence[Recipe]) -> "Seats":
        """`recipes` has one for each of the problem's folds, then one for each reserve fold."""
        numbers = count()

        def seat(recipes: Sequence[Recipe], folds: Sequence[Fold]) -> list[Seat]:
            return [Seat(next(numbers), *pair) for pair in zip(recipes, folds, strict=False)]

        scouts, is_shared = seat(recipes, problem.folds), problem.serving_folds is problem.folds
        regulars = scouts if is_shared else seat(recipes, problem.serving_folds)
        others = recipes[len(scouts) :]
        # Regression needs no rows to stop by.
        folds = [
            Fold(np.concatenate(fold), fold.held_out) if recipe.is_linear else fold
            for recipe, fold in zip(others, problem.reserve_folds, strict=False)
        ]
        return cls(scouts, regulars, seat(others, folds))

    @property
    def served(self) -> list[Seat]:
        return self.regulars + self.reserves

    @property
    def all(self) -> list[Seat]:
        return list(dict.fromkeys(self.scouts + self.served))


@dataclass(frozen=True, eq=False)
class Member:
    network: Network
    seat: Seat
    held_out_sums: Floats

    @classmethod
    def scored(cls, network: Network, seat: Seat, examples: Examples) -> "Member":
        return cls(network, seat, network.forward(examples.inputs.take(seat.fold.held_out)))

    @property
    def columns(self) -> tuple[str, ...]:
        return self.network.encoder.columns


def as_one_network(members: Sequence[Member]) -> Network:
    """Averaged before the softmax, they are one wider hidden layer. Wide members weigh more."""
    widths = [member.seat.recipe.node_batches[0] for member in members]
    return join([member.network for member in members], [width / sum(widths) for width in widths])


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
        """The error is that of calibrated answers, as they will be served."""
        folds = [member.seat.fold for member in members]
        pooled, targets = (
            cls.pool(problem, folds, [m.held_out_sums for m in members]),
            problem.targets,
        )
        if targets.loss != "cross_entropy":
            return pooled
        wanted = problem.wanted[pooled.rows]
        labels = wanted.argmax(axis=1) if targets.size > 1 else wanted[:, 0].round().astype(np.intp)
        errors = targets.row_errors(fit_scale(pooled.sums, labels)[1], wanted)
        return replace(pooled, error=targets.error(errors.mean(dtype=float)))
