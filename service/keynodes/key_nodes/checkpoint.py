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
    for index, (scout, member) in enumerate(zip(round_.scouts, round_.members, strict=True)):
        for prefix, one in (f"scout {index}", scout), (f"member {index}", member):
            if one is not scout or prefix.startswith("scout"):
                arrays |= to_arrays(one.network, prefix)
                arrays[f"{prefix}/columns"] = np.frombuffer(
                    "\0".join(one.columns).encode(), np.uint8
                )
    return safetensors.numpy.save(arrays)


def load_round(saved: bytes, problem: Problem, recipes: Sequence[Recipe]) -> Round:
    arrays = safetensors.numpy.load(saved)

    def load(prefix: str, recipe: Recipe, fold: Fold) -> Member:
        examples = problem.examples(arrays[f"{prefix}/columns"].tobytes().decode().split("\0"))
        network = from_arrays(arrays, prefix, examples.encoder, problem.targets.size)
        return Member.scored(network, recipe, fold, examples)

    scouts = [load(f"scout {i}", recipes[i], fold) for i, fold in enumerate(problem.folds)]
    members = [
        load(f"member {i}", recipes[i], fold) if f"member {i}/columns" in arrays else scouts[i]
        for i, fold in enumerate(problem.serving_folds)
    ]
    return Round(scouts, members, HeldOut.of(problem, scouts))
