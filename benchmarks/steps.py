"""CPU time of one training step beside PyTorch's, on the same network, batch size and thread."""

import time
from collections.abc import Callable

import numpy as np
import torch

from keynodes import TrainingOptions, plan, read_table
from keynodes.training.auto import choose_recipes
from keynodes.training.initial_weights import new_nodes
from keynodes.training.learner import Learner
from keynodes.training.problem import build_problem
from keynodes.training.step_rules.state import initial_state

ROWS, BATCH, STEPS = 4_096, 128, 320


def fastest(run: Callable[[], None]) -> float:
    """Microseconds a step, at best."""
    times = []
    for _ in range(7):
        start = time.process_time()
        run()
        times.append(time.process_time() - start)
    return min(times) / STEPS * 1e6


def ours(x: np.ndarray, y: np.ndarray, nodes: int, segments: int, order: np.ndarray) -> float:
    table = read_table({f"x{i}": column for i, column in enumerate(x.T)} | {"y": y})
    settings = {"segments": segments, "batch_size": BATCH}
    options, random = TrainingOptions(target="y", algorithm=settings), np.random.default_rng(0)
    problem = build_problem(plan(table, options), options.algorithm, 1, random)
    examples = problem.examples(problem.encoder.columns)
    (recipe,) = choose_recipes(problem, options.algorithm, "fast")
    network = new_nodes(nodes, examples, order, recipe, random)
    learner = Learner(network, examples, np.zeros_like(problem.y))
    state = initial_state(learner, recipe, ROWS, 1.0)
    rates = np.full(STEPS, recipe.learning_rate, np.float32)
    return fastest(lambda: learner.take_steps(order, rates, state.optimizer, state.constants, 0))


def pytorch(x: np.ndarray, y: np.ndarray, nodes: int, order: np.ndarray) -> float:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    inputs, wanted = torch.tensor(x).float(), torch.tensor(y[:, None]).float()
    layers = torch.nn.Linear(x.shape[1], nodes), torch.nn.ReLU(), torch.nn.Linear(nodes, 1)
    network = torch.nn.Sequential(*layers)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)

    def run() -> None:
        for batch in torch.tensor(order).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(network(inputs[batch]), wanted[batch]).backward()
            optimiser.step()

    return fastest(run)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for width, nodes in (8, 64), (50, 128), (500, 256):
        x = random.normal(size=(ROWS, width))
        y, order = np.sin(x[:, 0]) + x[:, 1] * x[:, 2], random.integers(ROWS, size=STEPS * BATCH)
        plain, theirs = ours(x, y, nodes, 0, order), pytorch(x, y, nodes, order)
        print(
            f"{width} × {nodes}: ours {plain:.1f} µs, PyTorch {theirs:.1f} µs, "
            f"{theirs / plain:.1f}×; ours with auto's links {ours(x, y, nodes, 32, order):.1f} µs"
        )
