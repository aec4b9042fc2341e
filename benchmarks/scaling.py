"""Training on generated tables that are long, wide or many-levelled, beside LightGBM.

Each case runs in a process of its own, so that its peak memory is its own.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import keynodes

TEST_ROWS = 20_000
CASES = {
    "rows": [(rows, 20, 0, "fast") for rows in (10_000, 100_000, 1_000_000)],
    "columns": [(5_000, columns, 0, "fast") for columns in (10, 100, 1_000)],
    "wide": [
        (200, columns, 0, effort) for effort in ("fast", "balanced") for columns in (500, 5_000)
    ],
    "levels": [(100_000, 10, 10_000, "fast")],
    "balanced": [(rows, 20, 0, "balanced") for rows in (10_000, 100_000)],
}


def generate(rows: int, columns: int, levels: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Friedman's first function with a step added, and perhaps a category with an effect."""
    random = np.random.default_rng(0)
    x = [random.random(rows) for _ in range(columns)]
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    y += 2 * ((x[5] > 0.7) & (x[6] < 0.4)) + random.normal(size=rows)
    if levels:
        x.append(random.integers(levels, size=rows).astype(float))
        y += random.normal(0, 2, levels)[x[-1].astype(int)]
    return x, y


def ours(rows: int, columns: int, levels: int, effort: str, threads: int = 1) -> dict[str, float]:
    keynodes.compile_kernels()
    x, y = generate(rows + min(TEST_ROWS, 10 * rows), columns, levels)
    table = keynodes.read_table({f"x{i}": one[:rows] for i, one in enumerate(x)} | {"y": y[:rows]})
    categorical = [f"x{columns}"] if levels else []
    options = keynodes.TrainingOptions(target="y", effort=effort, categorical=categorical)
    cpu, wall = time.process_time(), time.perf_counter()
    model = keynodes.train(table, options, threads=threads)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    predicted = model.predict({f"x{i}": one[rows:] for i, one in enumerate(x)}).predictions
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return {
        "error": np.sqrt(np.mean((predicted - y[rows:]) ** 2)),
        "cpu": cpu,
        "wall": wall,
        "GB": memory,
    }


def lightgbm(rows: int, columns: int, levels: int) -> dict[str, float]:
    """As in the accuracy scoreboard: up to 2,000 trees at rate 0.05, stopped early on a fifth."""
    import lightgbm

    x, y = generate(rows + min(TEST_ROWS, 10 * rows), columns, levels)
    x, cut, start = np.column_stack(x), rows // 5, time.process_time()
    fit = lightgbm.Dataset(
        x[cut:rows], y[cut:rows], categorical_feature=[columns] if levels else []
    )
    model = lightgbm.train(
        {"learning_rate": 0.05, "num_threads": 1, "verbose": -1},
        fit,
        2_000,
        [fit.create_valid(x[:cut], y[:cut])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    cpu = time.process_time() - start
    return {"error": np.sqrt(np.mean((model.predict(x[rows:]) - y[rows:]) ** 2)), "cpu": cpu}


def apart(work, *arguments) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {[*CASES, 'threads']} (default: all)")
    for group in parser.parse_args().groups or [*CASES, "threads"]:
        if group == "threads":
            one, two = (apart(ours, 10_000, 20, 0, "balanced", threads) for threads in (1, 2))
            gain, is_same = one["wall"] / two["wall"], one["error"] == two["error"]
            print(f"two threads: {gain:.2f}× as fast; the same error: {is_same}")
        for rows, columns, levels, effort in CASES.get(group, []):
            we, they = (
                apart(ours, rows, columns, levels, effort),
                apart(lightgbm, rows, columns, levels),
            )
            print(
                f"{rows:>9,} × {columns:<5,} {levels:>6,} levels  {effort:9} "
                f"RMSE {we['error']:.3f}, {we['cpu']:.2f} s, {we['GB']:.2f} GB;  "
                f"LightGBM {they['error']:.3f}, {they['cpu']:.2f} s",
                flush=True,
            )
