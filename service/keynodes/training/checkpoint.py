"""A committee as bytes, so that a retried job goes on from it."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from keynodes.network.storage import Arrays, from_arrays, to_arrays
from keynodes.training.auto import all_rows
from keynodes.training.committee import Committee, HeldOut, Member, MemberSpec, Selection
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe


@dataclass(frozen=True)
class _Header:
    columns: tuple[str, ...]
    specs: list[tuple[int, Recipe]]
    cv_members: list[int]  # places in `specs`
    members: list[int]
    weights: list[float]
    selection: Selection | None


_HEADER = TypeAdapter(_Header)


def save_committee(committee: Committee) -> bytes:
    """A member's fold is known by its number: the same job makes the same folds again."""
    everyone = list(dict.fromkeys(committee.cv_members + committee.members))
    header = _Header(
        committee.columns,
        [(member.spec.number, member.spec.recipe) for member in everyone],
        list(map(everyone.index, committee.cv_members)),
        list(map(everyone.index, committee.members)),
        committee.weights,
        committee.selection,
    )
    arrays: Arrays = {
        "header": np.frombuffer(_HEADER.dump_json(header), np.uint8),
        "rows": committee.held_out.rows,
        "raw": committee.held_out.raw,
        "error": np.array([committee.held_out.error]),
    }
    for place, member in enumerate(everyone):
        arrays |= to_arrays(member.network, str(place))
    return safetensors.numpy.save(arrays)


def load_committee(saved: bytes, problem: Problem) -> Committee:
    arrays = safetensors.numpy.load(saved)
    header = _HEADER.validate_json(arrays["header"].tobytes())
    examples = problem.examples(header.columns)
    folds = [*problem.folds, *problem.serving_folds, all_rows(problem)]
    everyone = [
        Member.scored(
            from_arrays(arrays, str(place), examples.encoder, problem.targets.size),
            MemberSpec(number, recipe, folds[min(number, len(folds) - 1)]),
            examples,
        )
        for place, (number, recipe) in enumerate(header.specs)
    ]
    return Committee(
        [everyone[place] for place in header.cv_members],
        [everyone[place] for place in header.members],
        header.weights,
        HeldOut(arrays["rows"].copy(), arrays["raw"].copy(), float(arrays["error"][0])),
        header.selection,
    )
