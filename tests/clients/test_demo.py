import json
import os
import re
import subprocess

import pytest

from keynodes_cli import demo
from keynodes_client import Client


def test_it_finds_what_matters_once_and_its_curl_call_gives_its_prediction(start_api, capsys):
    api = start_api()
    key = api.ok("POST", "/v1/keys", json={"name": "all", "role": "admin"})["key"]
    demo.run(api.url, key)
    first = capsys.readouterr().out
    demo.run(api.url, key)
    assert capsys.readouterr().out == first
    assert key not in first

    with Client(api.url, key) as client:
        stored = [client.datasets(), client.jobs(), client.versions("demo-concrete")]
        assert [len(list(items)) for items in stored] == [1, 1, 1]
        key_nodes = client.key_nodes("demo-concrete")["key_nodes"]
    assert sorted(key_nodes) == ["age_days", "cement_kg", "curing", "water_kg"]

    predicted, tested = map(float, re.search(r"at (\S+) MPa. It tested at (\S+)\.", first).groups())
    assert predicted == pytest.approx(tested, abs=4)
    call = re.search(r"curl .*", first)[0]
    environment = os.environ | {"KEYNODES_KEY": key, "no_proxy": "*"}
    reply = json.loads(subprocess.check_output(call, shell=True, env=environment))
    assert reply["predictions"] == [pytest.approx(predicted, abs=0.01)]


def test_it_says_why_it_stopped(closed_url, pauses, capsys):
    demo.run(closed_url, None)
    assert "The demo stopped: No reply" in capsys.readouterr().err
