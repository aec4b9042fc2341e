"""The README's and the tutorial's commands, run as they are written but for the port."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.support.backends import missing

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.fixture
def shell(api, tmp_path):
    if not shutil.which("curl"):
        missing("needs `curl` on the PATH")

    def run(script):
        script = script.replace("localhost:8000", api.url.removeprefix("http://"))
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


def reply(output, model):
    return json.JSONDecoder().raw_decode(output, output.index(f'{{"model":"{model}"'))[0]


def test_the_readme_predicts_from_ones_own_csv(shell, api, tmp_path):
    cement, water, sand = np.random.default_rng(0).uniform(100, 400, (3, 200))
    strength = 40 + 0.1 * cement - 0.08 * water
    mixes = {"cement": cement, "water": water, "sand": sand, "strength": strength}
    pl.DataFrame(mixes).write_csv(tmp_path / "mixes.csv")

    (calls,) = [block for block in blocks("README.md", "sh") if "curl" in block]
    answer = reply(shell(calls), "mine@1")

    assert answer["predictions"] == pytest.approx(strength, abs=1)
    assert {"cement", "water"} <= set(api.get("/v1/models/mine/key-nodes").json()["key_nodes"])


def test_the_tutorial_goes_from_panel_prices_to_steps_and_drift(shell, api, tmp_path):
    (script,) = blocks("docs/tutorial.md", "python")
    (tmp_path / "make_lots.py").write_text(script)

    output = shell("".join(blocks("docs/tutorial.md", "sh")))

    report = api.get("/v1/models/pellets@production/key-nodes").json()
    assert set(report["key_nodes"]) - {"crop"} == {"moisture", "ash", "volatiles"}
    assert "at a cost of 40 instead of 240" in output
    (usual,) = (one for one in report["stepwise"]["settings"] if one["name"] == "balanced")
    assert 20 < usual["mean_cost"] < 30

    answer = reply(output, "pellets@1")
    assert answer["predictions"][0] == "standard"
    assert answer["measure_next"] == [[], ["ash", "volatiles"]]
    assert re.search(r"^premium +0\.9\d+ +nothing: settled", output, re.M)

    assert len(pl.read_csv(tmp_path / "scores.csv")) == 1_000
    assert "'moisture' lies mostly outside its training range" in output


def test_the_examples_of_key_nodes_hold(kernels):
    # The page's own assertions are the test.
    script = "".join(blocks("docs/key-nodes.md", "python"))
    assert script.count("assert ") >= 3

    exec(script, {})
