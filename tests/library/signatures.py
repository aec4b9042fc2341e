"""Run in a new process: prints each kernel's signatures after compiling, and after many jobs."""

import json
import sys

import numpy as np
from numba.core.dispatcher import Dispatcher

from keynodes import Model, Table, TrainingOptions, compile_kernels, read_table, train


def signatures():
    return {
        name: [str(signature) for signature in kernel.signatures]
        for home, module in list(sys.modules.items())
        if home.startswith("keynodes.")
        for name, kernel in vars(module).items()
        if isinstance(kernel, Dispatcher) and not kernel.targetoptions.get("no_cpython_wrapper")
    }


def job(columns, previous=None, **fields):
    fields["algorithm"] = {"epochs": 2} | fields.get("algorithm", {})
    options = TrainingOptions.model_validate({"target": "y", "effort": "fast"} | fields)
    table = Table.from_bytes(read_table(columns).to_bytes())  # read-only, as a worker has it
    trained = train(table, options, threads=1, previous=previous)
    for model in trained, Model.from_bytes(trained.to_bytes()):
        if options.is_forecast:
            model.forecast()
            continue
        interval = None if model.description.classes else 0.9
        for rows in table, table.take(np.arange(1)):
            model.predict(rows)
            model.predict(rows, interval=interval, explain=True)
        model.evaluate(table)
        model.response_curves()
    return trained


def run_jobs():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 300))
    days = np.datetime64("2020-01-01") + np.arange(300)
    words = random.choice([f"w{i}" for i in range(80)], 300)
    mixed = {"a": a, "b": np.where(b > 1, np.nan, b), "day": days, "word": words, "y": a + c}
    wide = {f"x{i}": random.normal(size=300) for i in range(105)}
    job(mixed, job(mixed, effort="balanced"))
    job({"a": a, "y": a + c}, algorithm={"epochs": None})
    job({"word": words, "y": c})
    job(mixed | {"z": c}, target=["y", "z"])
    job(mixed | {"y": np.array(list("xyz"))[(a > 0) * 1 + (a > 1)]}, key_nodes={"extract": True})
    job(wide | {"y": a > 0}, key_nodes={"extract": True})
    for preset in "classic", "improved", "self_adjusting":
        job(mixed, algorithm={"preset": preset, "output_functions": ["sigmoid"]})
    job({"day": days, "y": a.cumsum()}, forecast={"time": "day", "horizon": 3})


if __name__ == "__main__":
    compile_kernels()
    before = signatures()
    run_jobs()
    print(json.dumps([before, signatures()]))
