"""Real training, interrupted between rounds."""

from tests.support.api import eventually
from tests.support.data import regression_csv
from tests.support.script import PAUSES
from tests.support.store import database_of, query


def test_a_resumed_job_makes_the_model_and_history_of_an_undisturbed_one(deployment, script):
    api = script.install(deployment).serve("--workers", 1).api
    dataset = api.upload(regression_csv(noise_inputs=8))
    job = api.submit(dataset, effort="balanced", seed=PAUSES)
    with database_of(deployment) as database:
        eventually(lambda: len(query(database, "SELECT * FROM job_checkpoints")) == 2)
    deployment.worker_of(job).kill()
    script.release()
    resumed = api.finish(job)
    assert (resumed["status"], resumed["attempt"]) == ("succeeded", 2)
    assert deployment.logged("job resumed")[0]["rounds"] == 2

    undisturbed = api.finish(api.submit(dataset, effort="balanced", seed=PAUSES))
    assert api.ok("GET", "/v1/models/y@1/key-nodes") == api.ok("GET", "/v1/models/y@2/key-nodes")
    for part in ("points", "events"):
        assert api.history(resumed)[part] == api.history(undisturbed)[part]
