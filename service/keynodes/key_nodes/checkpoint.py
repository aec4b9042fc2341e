"""A finished round as bytes, so that a retried job goes on from it."""

from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from keynodes.key_nodes.rounds import Round
from keynodes.network.storage import Arrays, from_arrays, to_arrays
from keynodes.training.committee import HeldOut, Member
from keynodes.training.folds import Fold
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe


def save_round(round_: Round) -> bytes:
    """Folds and recipes are not saved: the same job makes the same ones again."""
    arrays: Arrays = {}
    seats = {f"scout {index}": scout for index, scout in enumerate(round_.scouts)}
    seats |= {
        f"member {i}": one for i, one in enumerate(round_.members) if one not in round_.scouts
    }
    for prefix, one in seats.items():
        arrays |= to_arrays(one.network, prefix)
        arrays[f"{prefix}/columns"] = np.frombuffer("\0".join(one.columns).encode(), np.uint8)
    return safetensors.numpy.save(arrays)


def load_round(saved: bytes, problem: Problem, recipes: Sequence[Recipe]) -> Round:
    arrays = safetensors.numpy.load(saved)

    def load(prefix: str, recipe: Recipe, fold: Fold) -> Member:
        examples = problem.examples(arrays[f"{prefix}/columns"].tobytes().decode().split("\0"))
        network = from_arrays(arrays, prefix, examples.encoder, problem.targets.size)
        return Member.scored(network, recipe, fold, examples)

    scouts = [load(f"scout {i}", recipes[i], fold) for i, fold in enumerate(problem.folds)]
    members = []
    for i, recipe in enumerate(recipes):
        if f"member {i}/columns" in arrays:
            members.append(load(f"member {i}", recipe, problem.serving_folds[i % len(scouts)]))
        elif i < len(scouts):
            members.append(scouts[i])
    return Round(scouts, members, HeldOut.of(problem, scouts))
