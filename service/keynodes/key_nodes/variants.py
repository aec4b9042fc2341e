"""The networks that are served: one for each round, under the names that users ask for."""

from dataclasses import dataclass, replace

from keynodes.key_nodes.findings import variant_name
from keynodes.key_nodes.path import EliminationPath
from keynodes.key_nodes.rounds import Round, cost_of
from keynodes.network.network import Network
from keynodes.training.committee import HeldOut, as_one_network
from keynodes.training.node_selection import select_nodes
from keynodes.training.run import Run

# What dropping hidden nodes may add to the squared error, as a share of it.
_MAIN_LOSS, _OTHER_LOSS = 0.003, 0.02


@dataclass(frozen=True)
class Variant:
    name: str
    network: Network  # variants that are the same round share this and `held_out`
    held_out: HeldOut
    cost: float | None


def make_variants(path: EliminationPath, run: Run) -> list[Variant]:
    """`full`, then `key`, then `top-K` from the largest down."""
    options, problem = path.options, path.problem
    rounds = sorted(path.rounds, key=lambda round_: -round_.size)

    main = path.main_rounds

    def serve(round_: Round) -> Variant:
        run.check()
        network = as_one_network(round_.members)
        algorithm = round_.members[0].spec.recipe.algorithm
        if algorithm.select_nodes and not algorithm.hidden_nodes:
            held_out = round_.held_out
            error = problem.targets.row_errors(held_out.raw, held_out.rows).mean()
            allowed = float(error) * (_MAIN_LOSS if round_ in main else _OTHER_LOSS)
            network = select_nodes(network, problem.examples(round_.columns), allowed, run.random())
        cost = cost_of(round_.columns, options)
        return Variant(variant_name(round_, path), network, round_.held_out, cost)

    served = run.map(serve, rounds)
    full, *smaller = served
    key = [replace(served[rounds.index(path.key)], name="key")] if options.extract else []
    whole = [replace(full, name=f"top-{rounds[0].size}")] if rounds[0].size in options.sizes else []
    return [full, *key, *whole, *smaller]
