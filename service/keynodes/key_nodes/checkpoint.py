"""A finished round as bytes, so that a retried job goes on from it."""

import numpy as np
import safetensors.numpy

from keynodes.key_nodes.rounds import Round
from keynodes.network.storage import Arrays, from_arrays, to_arrays
from keynodes.training.committee import CommitteeSpec, HeldOut, Member, MemberSpec
from keynodes.training.problem import Problem


def save_round(round_: Round, epoch: float) -> bytes:
    """Specs are saved by number: the same job makes the same ones again."""
    arrays: Arrays = {"members": np.array([member.spec.number for member in round_.members])}
    arrays["epoch"] = np.array([epoch])
    for one in {*round_.cv_members, *round_.members}:
        prefix = f"{'cv' if one in round_.cv_members else 'member'} {one.spec.number}"
        arrays |= to_arrays(one.network, prefix)
        arrays[f"{prefix}/columns"] = np.frombuffer("\0".join(one.columns).encode(), np.uint8)
    return safetensors.numpy.save(arrays)


def load_round(saved: bytes, problem: Problem, specs: CommitteeSpec) -> tuple[Round, float]:
    """The round, and the epoch that the history had reached."""
    arrays = safetensors.numpy.load(saved)

    def load(role: str, spec: MemberSpec) -> Member:
        prefix = f"{role} {spec.number}"
        examples = problem.examples(arrays[f"{prefix}/columns"].tobytes().decode().split("\0"))
        network = from_arrays(arrays, prefix, examples.encoder, problem.targets.size)
        return Member.scored(network, spec, examples)

    cv_members = [load("cv", spec) for spec in specs.cv_members]
    members = [
        load("member", specs.all[number])
        if f"member {number}/columns" in arrays
        else cv_members[number]
        for number in arrays["members"].tolist()
    ]
    return Round(cv_members, members, HeldOut.of(problem, cv_members)), float(arrays["epoch"][0])
