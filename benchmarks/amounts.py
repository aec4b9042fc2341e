"""Deviance on counts and amounts, beside a GLM and LightGBM with the same loss and exposure.

python benchmarks/amounts.py FOLDER

FOLDER holds CSV files and an index.json of each one's name, file, target, loss and exposure.
"""

import argparse
import json
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scoreboard.service import Json, Service, running

POWER = {"poisson": 1.0, "tweedie": 1.5}


def peers(rows: pd.DataFrame, entry: Json, is_test: np.ndarray) -> dict[str, np.ndarray]:
    """Each learns the rate for a unit of exposure, weighted by the exposure."""
    exposure = rows[entry["exposure"]] if entry["exposure"] else pd.Series(1.0, rows.index)
    inputs = rows.drop(columns=[entry["target"], entry["exposure"]], errors="ignore")
    inputs = pd.get_dummies(inputs).astype(float)
    inputs, rate = inputs.fillna(inputs.median()).to_numpy(), rows[entry["target"]] / exposure
    x, y, weight = inputs[~is_test], rate[~is_test].to_numpy(), exposure[~is_test].to_numpy()
    glm = TweedieRegressor(power=POWER[entry["loss"]], link="log", max_iter=300)
    search = GridSearchCV(glm, {"alpha": np.logspace(-4, 1, 6) * y.mean()}, cv=3)
    linear = make_pipeline(StandardScaler(), search).fit(x, y, gridsearchcv__sample_weight=weight)
    settings = {
        "objective": entry["loss"],
        "learning_rate": 0.05,
        "num_leaves": 8,
        "num_threads": 1,
    }
    bag = lightgbm.cv(
        settings | {"verbose": -1},
        lightgbm.Dataset(x, y, weight=weight),
        1000,
        stratified=False,
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
        return_cvbooster=True,
    )["cvbooster"]
    rates = {
        "glm": linear.predict(inputs[is_test]),
        "lightgbm": np.mean(bag.predict(inputs[is_test], num_iteration=bag.best_iteration), axis=0),
    }
    return {name: rate * exposure[is_test].to_numpy() for name, rate in rates.items()}


def ours(service: Service, rows: pd.DataFrame, entry: Json, is_test: np.ndarray) -> np.ndarray:
    job = {name: entry[name] for name in ("target", "loss", "exposure") if entry[name]}
    model = service.train(service.upload(rows[~is_test]), **job)
    return np.array(service.predict(model, rows[is_test])["predictions"])


def compare(folder: Path) -> pd.Series:
    """Our deviance over the better peer's, on each table, by three folds."""
    ratios = {}
    with running() as service, warnings.catch_warnings(action="ignore"):
        for entry in json.loads((folder / "index.json").read_text()):
            rows = pd.read_csv(folder / entry["file"]).sample(frac=1, random_state=0)
            rows, made = rows.reset_index(drop=True), pd.DataFrame(index=range(len(rows)))
            for fold in range(3):
                is_test = np.arange(len(rows)) % 3 == fold
                answers = peers(rows, entry, is_test) | {
                    "ours": ours(service, rows, entry, is_test)
                }
                for name, values in answers.items():
                    made.loc[is_test, name] = values
            truth, power = rows[entry["target"]], POWER[entry["loss"]]
            deviance = made.apply(lambda one: mean_tweedie_deviance(truth, one, power=power))  # noqa: B023
            ratios[entry["name"]] = deviance["ours"] / deviance.drop("ours").min()
            print(f"{entry['name']:20}{ratios[entry['name']]:.3f}  {deviance.round(4).to_dict()}")
    return pd.Series(ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(compare(parser.parse_args().folder).agg(["median", "max"]).round(3))
