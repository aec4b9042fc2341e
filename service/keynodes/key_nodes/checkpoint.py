"""A finished round as bytes, so that a retried job goes on from it."""

import numpy as np
import safetensors.numpy

from keynodes.key_nodes.ranking import Evidence
from keynodes.key_nodes.round_trainer import RoundTrainer
from keynodes.key_nodes.rounds import Round
from keynodes.network.storage import Arrays, from_arrays, to_arrays
from keynodes.training.checkpoint import load_committee, save_committee
from keynodes.training.committee import Committee, Member
from keynodes.training.problem import Problem


def save_full(committee: Committee, problem: Problem, epoch: float) -> bytes:
    arrays: Arrays = {"committee": np.frombuffer(save_committee(committee), np.uint8)}
    return _save(arrays, _signature(problem), epoch)


def load_full(saved: bytes, problem: Problem) -> tuple[Committee, float] | None:
    """The committee, and the epoch that the history had reached. None if it does not fit."""
    arrays = safetensors.numpy.load(saved)
    if _signature(problem) not in arrays:
        return None
    return load_committee(arrays["committee"].tobytes(), problem), float(arrays["epoch"][0])


def save_round(round_: Round, parent: Round, epoch: float) -> bytes:
    members = round_.pooled.members
    named = {f"pooled {fold}": member for fold, member in enumerate(members)}
    named |= {f"latest {place}": member for place, member in enumerate(round_.committee.members)}
    named |= {f"nested {fold}": one.members[0] for fold, one in enumerate(round_.nested)}
    arrays: Arrays = {"pooled": round_.pooled.sensitivity}
    arrays |= {f"nested {fold}": one.sensitivity for fold, one in enumerate(round_.nested)}
    for name, member in named.items():
        if name.startswith("pooled") or member not in members:
            arrays |= to_arrays(member.network, name)
            arrays[f"{name}/columns"] = np.frombuffer("\0".join(member.columns).encode(), np.uint8)
    return _save(arrays, _descent_from(parent), epoch)


def load_round(saved: bytes, parent: Round, trainer: RoundTrainer) -> tuple[Round, float] | None:
    """Each member has the recipe and the rows of the one in its place in the full round."""
    arrays, problem = safetensors.numpy.load(saved), trainer.problem
    if _descent_from(parent) not in arrays:
        return None

    def load(name: str, first: Member) -> Member:
        if f"{name}/columns" not in arrays:
            return first
        examples = problem.examples(arrays[f"{name}/columns"].tobytes().decode().split("\0"))
        network = from_arrays(arrays, name, examples.encoder, problem.targets.size)
        return Member.scored(network, first.spec, examples)

    members = [load(f"pooled {i}", one) for i, one in enumerate(trainer.full.pooled.members)]
    latest = [load(f"latest {place}", one) for place, one in enumerate(trainer.latest)]
    nested = [
        Evidence([load(f"nested {fold}", one)], arrays[f"nested {fold}"].copy())
        for fold, one in enumerate(members)
    ]
    pooled = Evidence(members, arrays["pooled"].copy())
    return Round.of(problem, pooled, nested, latest or members), float(arrays["epoch"][0])


def _signature(problem: Problem) -> str:
    """Under a time limit, another attempt may settle on another link or other derived inputs."""
    derived = [one.name for one in problem.encoder.derived_inputs]
    return f"for {problem.targets.loss.name} {derived!a}"


def _descent_from(parent: Round) -> str:
    """A round that is left from an attempt that began afresh has another parent."""
    return f"after {parent.size} {parent.held_out.error:.5g}"


def _save(arrays: Arrays, signature: str, epoch: float) -> bytes:
    arrays = arrays | {"epoch": np.array([epoch]), signature: np.zeros(0)}
    return safetensors.numpy.save({name: np.ascontiguousarray(a) for name, a in arrays.items()})
