"""Refuses a job whose network would be too large, before any of it is made."""

from keynodes.encoding.encoder import MOST_PIECEWISE
from keynodes.encoding.features import MOST_LEVELS
from keynodes.errors import LimitError
from keynodes.limits import Limits
from keynodes.options import TrainingOptions
from keynodes.planning import Plan
from keynodes.training.auto import most_nodes
from keynodes.training.featurization import segment_count

_WORKING_SPACE = 256  # numbers that a node holds in training, however few its links


def check_network_size(plan: Plan, options: TrainingOptions, limits: Limits) -> None:
    algorithm = options.algorithm
    segments = algorithm.segments or segment_count(plan, algorithm)  # a forecast takes all it asks
    each = max(_weights_a_node(plan, segments), _WORKING_SPACE)
    nodes = most_nodes(algorithm, options.effort, plan.rows, each)
    if algorithm.select_nodes and (algorithm.node_batches or algorithm.committee):
        each = max(each, nodes)  # selection compares every pair
    if nodes * each > limits.network_weights:
        raise LimitError(
            f"A network of {nodes:,} hidden nodes on these inputs takes the room of "
            f"{nodes * each:,} weights; the limit is {limits.network_weights:,}. Use fewer inputs, "
            "or lower `effort` or the algorithm's `hidden_nodes`, `node_batches` or `committee`."
        )


def _weights_a_node(plan: Plan, segments: int) -> int:
    rules = [column.rule for column in plan.inputs]
    levels = [min(len(r.levels), MOST_LEVELS) + 1 for r in rules if r.kind == "category"]
    numbers = len(rules) - len(levels)
    knots = segments + 1 if numbers <= MOST_PIECEWISE else 1
    return numbers * knots + sum(levels) + (len(plan.targets[0].rule.levels) or len(plan.targets))
