"""The networks that are served: one for each round, under the names that users ask for."""

from dataclasses import dataclass

from keynodes.key_nodes.comparison import is_clearly_better
from keynodes.key_nodes.path import EliminationPath
from keynodes.key_nodes.rounds import Round
from keynodes.network.network import Network
from keynodes.training.committee import HeldOut
from keynodes.training.node_selection import serve
from keynodes.training.run import Run


@dataclass(frozen=True)
class Variant:
    name: str
    network: Network  # variants that are the same round share this and `held_out`
    held_out: HeldOut
    cost: float | None
    is_default: bool  # it answers a request that has every column and names no variant


def make_variants(path: EliminationPath, run: Run) -> list[Variant]:
    """`full`, `key` and `budget`, then `top-K` from the largest down."""
    options, full, main = path.options, path.rounds[0], path.main_rounds
    named: dict[str, Round] = {"full": full}
    if options.extract:
        named["key"] = path.key
    if path.budget:
        named["budget"] = path.budget
    for round_ in path.rounds:
        if round_ is not full or full.size in options.sizes:
            named[f"top-{round_.size}"] = round_

    rounds = list(dict.fromkeys(named.values()))
    served = run.map(lambda one: serve(one.committee, path.problem, run, one in main), rounds)
    networks = dict(zip(rounds, served, strict=True))
    better = [name for name, one in named.items() if is_clearly_better(path.problem, one, full)]
    default = min(better, key=lambda n: (named[n] not in main, named[n].error), default="full")
    return [
        Variant(name, networks[one], one.committee.held_out, path.cost(one), name == default)
        for name, one in named.items()
    ]
