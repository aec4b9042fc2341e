"""A finished round as bytes, so that a retried job goes on from it."""

import numpy as np
import safetensors.numpy

from keynodes.key_nodes.rounds import Round
from keynodes.network.storage import Arrays, from_arrays, to_arrays
from keynodes.training.committee import HeldOut, Member, Seat, Seats
from keynodes.training.problem import Problem


def save_round(round_: Round, epoch: float) -> bytes:
    """Seats are saved by number: the same job makes the same ones again."""
    arrays: Arrays = {"members": np.array([member.seat.number for member in round_.members])}
    arrays["epoch"] = np.array([epoch])
    for one in {*round_.scouts, *round_.members}:
        prefix = f"{'scout' if one in round_.scouts else 'member'} {one.seat.number}"
        arrays |= to_arrays(one.network, prefix)
        arrays[f"{prefix}/columns"] = np.frombuffer("\0".join(one.columns).encode(), np.uint8)
    return safetensors.numpy.save(arrays)


def load_round(saved: bytes, problem: Problem, seats: Seats) -> tuple[Round, float]:
    """The round, and the epoch that the history had reached."""
    arrays = safetensors.numpy.load(saved)

    def load(role: str, seat: Seat) -> Member:
        prefix = f"{role} {seat.number}"
        examples = problem.examples(arrays[f"{prefix}/columns"].tobytes().decode().split("\0"))
        network = from_arrays(arrays, prefix, examples.encoder, problem.targets.size)
        return Member.scored(network, seat, examples)

    scouts = [load("scout", seat) for seat in seats.scouts]
    members = [
        load("member", seats.all[number])
        if f"member {number}/columns" in arrays
        else scouts[number]
        for number in arrays["members"].tolist()
    ]
    return Round(scouts, members, HeldOut.of(problem, scouts)), float(arrays["epoch"][0])
