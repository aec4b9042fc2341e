"""The client installs and works alone, and the main package still holds everything."""

import ast
import os
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from keynodes import read_table
from keynodes_client import tables
from tests.support.data import regression_csv

ROOT = Path(__file__).parents[2]
MAIN, CLIENT = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "client")
)

SCRIPT = """
import sys
from keynodes_client import Client

with Client(sys.argv[1]) as client:
    model = client.train("plant.csv", target="y", effort="fast", inputs=["a", "b", "site"])
    client.export(model, "plant.keynodes")
    print(*client.predict(model, {"a": [0.5], "b": [0.25], "site": ["north"]})["predictions"])
"""


def assert_client_works(python, url, folder, path=""):
    (folder / "plant.csv").write_bytes(regression_csv())
    environment = os.environ | {"PYTHONPATH": path}
    printed = subprocess.check_output([*python, "-c", SCRIPT, url], cwd=folder, env=environment)
    assert float(printed) == pytest.approx(2, abs=0.2)


def with_dependencies(requirements):
    names = set()
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            names.add(canonicalize_name(requirement.name))
            names |= with_dependencies(requires(requirement.name) or ())
    return names


def test_the_client_requires_just_what_it_imports():
    imported = set()
    for file in (ROOT / "client/keynodes_client").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported.add((getattr(node, "module", None) or node.names[0].name).split(".")[0])
    declared = CLIENT["dependencies"] + CLIENT["optional-dependencies"]["parquet"]
    third_party = imported - sys.stdlib_module_names - {"keynodes_client"}
    assert third_party == {Requirement(line).name for line in declared}
    assert set(declared) <= set(MAIN["dependencies"])
    for field in ("version", "license"):
        assert CLIENT[field] == MAIN[field]


def test_the_client_works_with_only_its_requirements(api, tmp_path):
    required = with_dependencies(CLIENT["dependencies"])
    site = tmp_path / "site"
    site.mkdir()
    for module, distributions in packages_distributions().items():
        if required.issuperset(map(canonicalize_name, distributions)):
            file = Path(__import__(module).__file__)
            source = file.parent if file.stem == "__init__" else file
            (site / source.name).symlink_to(source)
    path = os.pathsep.join([str(site), str(ROOT / "client")])
    assert_client_works([sys.executable, "-S"], api.url, tmp_path, path)


def test_without_polars_a_large_frame_goes_as_json(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "polars", None)
        patch.setattr(tables, "_MAX_JSON_CELLS", 0)
        body = tables.encode(pd.DataFrame({"x": [1.5, 2.5, 4]}), for_training=True)
    table = read_table(body)
    assert (table.assumed.format, table["x"].values.tolist()) == ("json", [1.5, 2.5, 4])


@pytest.mark.parametrize(
    ("column", "lost"),
    [
        (pd.date_range("2024-03-25", periods=3, tz="Europe/Paris"), "time zone"),
        (pd.Categorical([10, 20, 30]), "category type"),
    ],
)
def test_without_polars_no_type_is_silently_lost(column, lost, monkeypatch):
    frame = pd.DataFrame({"x": column})
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ModuleNotFoundError, match=f"'x' keeps its {lost}.*pip install polars"):
        tables.encode(frame, for_training=True)
    assert tables.encode(frame).startswith(b'{"columns"')  # Predicting needs neither.


@pytest.mark.slow  # Needs a package index.
def test_pip_installs_the_client_alone_and_builds_the_whole(api, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.check_call([sys.executable, "-m", "venv", tmp_path / "venv"])
    python = tmp_path / "venv/bin/python"
    pip = [python, "-m", "pip", "--disable-pip-version-check"]
    subprocess.check_call([*pip, "install", "-c", ROOT / "constraints.txt", ROOT / "client"])
    lines = subprocess.check_output([*pip, "freeze"], text=True).splitlines()
    installed = {canonicalize_name(Requirement(line).name) for line in lines}
    assert installed == {"keynodes-client", *with_dependencies(CLIENT["dependencies"])}
    assert_client_works([python], api.url, tmp_path)

    subprocess.check_call([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT])
    with zipfile.ZipFile(next(tmp_path.glob("keynodes-*.whl"))) as wheel:
        packages = {name.split("/")[0] for name in wheel.namelist() if name.endswith(".py")}
    assert packages == {marker.parent.name for marker in ROOT.glob("*/keynodes*/__init__.py")}
