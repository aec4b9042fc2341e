"""What `keynodes serve --demo` does once the service is ready."""

import json
import math
import random
import shlex
import sys

from keynodes_cli.terminal.output import format_number, print_line, print_notice
from keynodes_cli.terminal.report import print_report
from keynodes_client import Client, ClientError, NotFound
from keynodes_client.replies import Model

_MODEL = "demo-concrete"
_TARGET = "strength_mpa"
_BATCHES = 1_500
_CURING_GAIN = {"air": 0.8, "moist": 1.0, "steam": 1.1}


def run(url: str, key: str | None) -> None:
    """Runs in a thread beside the server, which goes on serving afterwards."""
    try:
        with Client(url, key or "") as client:
            model = _train_once(client)
            report = client.key_nodes(model)
            batch = _mix(random.Random(3))
            row = {name: batch[name] for name in report["key_nodes"] or batch if name in batch}
            (strength,) = client.predict(model, row)["predictions"]
    except ClientError as error:
        print_notice(f"The demo stopped: {error}")
        return
    print_line()
    print_report(model, report)
    print_line()
    print_line(
        f"From the key nodes alone, a new batch is predicted at {format_number(strength)} MPa. "
        f"It tested at {batch[_TARGET]}. Ask for yourself:"
    )
    print_line()
    authorization = ' -H "Authorization: Bearer $KEYNODES_KEY"' if key else ""
    body = shlex.quote(json.dumps({"rows": [row]}))
    print_line(
        f"  curl{authorization} -d {body} {shlex.quote(f'{url}/v1/models/{_MODEL}/predict')}"
    )
    print_line()
    print_line(
        f"The dashboard is at {url}/ and the API's reference at {url}/docs. Ctrl-C stops it."
    )
    sys.stdout.flush()


def _train_once(client: Client) -> Model:
    """The model of an earlier start, or the job that a stop cut short, or else a new one."""
    unfinished = [
        job for job in client.jobs(model=_MODEL) if job["status"] in ("queued", "running")
    ]
    if unfinished:
        return client.wait(unfinished[0])
    try:
        return client.model(_MODEL)
    except NotFound:
        print_notice(
            f"Training on {_BATCHES:,} generated batches of concrete. A first start also compiles."
        )
    dataset = next((one for one in client.datasets() if one["name"] == _MODEL), None)
    if dataset is None:
        rng = random.Random(0)
        dataset = client.upload([_mix(rng) for _ in range(_BATCHES)], name=_MODEL)
    return client.wait(client.submit(dataset, _TARGET, model=_MODEL))


def _mix(rng: random.Random) -> dict[str, float | str]:
    """One batch. Four of its twelve measurements decide its strength."""
    cement, water = round(rng.uniform(260, 480)), round(rng.uniform(150, 215))
    days, curing = rng.choice([3, 7, 14, 28, 56, 90]), rng.choice(list(_CURING_GAIN))
    # Abrams' law for the water-cement ratio, and the usual curve of hardening with age.
    strength = 97 / 6 ** (water / cement) * math.exp(0.25 * (1 - math.sqrt(28 / days)))
    return {
        "cement_kg": cement,
        "water_kg": water,
        "sand_kg": round(rng.gauss(780, 45)),
        "gravel_kg": round(rng.gauss(1_020, 55)),
        "gravel_size_mm": rng.choice([10, 16, 20]),
        "mixing_seconds": round(rng.uniform(60, 180)),
        "air_temperature_c": round(rng.gauss(18, 5), 1),
        "humidity_percent": round(rng.uniform(35, 90)),
        "plant": rng.choice(["north", "south", "harbour"]),
        "shift": rng.choice(["day", "night"]),
        "curing": curing,
        "age_days": days,
        _TARGET: round(strength * _CURING_GAIN[curing] + rng.gauss(0, 1.2), 1),
    }
