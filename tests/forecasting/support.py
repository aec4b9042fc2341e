import numpy as np

import keynodes

WEEKLY = np.array([0, 2, 3, 1, 5, 12, 9.0])


def options(horizon=3, series=None, covariates=(), gaps=None, **more):
    forecast = {"time": "t", "horizon": horizon, "series": series, "covariates": list(covariates)}
    forecast["gaps"] = gaps
    return keynodes.TrainingOptions(
        **{"target": "y", "effort": "fast", "forecast": forecast} | more
    )


def train(source, *arguments, **more):
    return keynodes.train(keynodes.read_table(source), options(*arguments, **more), threads=1)


def plan(source, *arguments, **more):
    return keynodes.plan(keynodes.read_table(source), options(*arguments, **more))


def column(forecast, field="value"):
    return [getattr(step, field) for step in forecast.forecasts]


def days(count, start="2024-01-01"):
    return (np.datetime64(start) + np.arange(count)).astype(str).tolist()


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def weekly(count, level=100.0):
    """Without noise."""
    return level + WEEKLY[np.arange(count) % 7] + 0.05 * np.arange(count)


def stacked(**series):
    """Daily series that start together, as columns."""
    return {
        "shop": [name for name, values in series.items() for _ in values],
        "t": [day for values in series.values() for day in days(len(values))],
        "y": np.concatenate(list(series.values())),
    }
