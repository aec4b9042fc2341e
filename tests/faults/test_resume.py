"""Real training, interrupted between rounds."""

from tests.support.api import eventually
from tests.support.data import regression_csv


def test_a_resumed_job_makes_the_model_and_history_of_an_undisturbed_one(deployment):
    api = deployment.serve("--workers", 1).api
    dataset = api.upload(regression_csv(rows=1500, noise_inputs=12))
    job = api.submit(dataset, effort="balanced")

    def rounds(job):
        return [event["detail"] for event in api.history(job)["events"] if event["kind"] == "round"]

    eventually(lambda: len(rounds(job)) >= 2)
    deployment.worker_of(job).kill()
    resumed = api.finish(job)
    assert (resumed["status"], resumed["attempt"]) == ("succeeded", 2)
    assert deployment.logged("job resumed")[0]["rounds"] >= 1

    undisturbed = api.finish(api.submit(dataset, effort="balanced"))
    assert api.ok("GET", "/v1/models/y@1/key-nodes") == api.ok("GET", "/v1/models/y@2/key-nodes")
    assert api.history(resumed)["points"] == api.history(undisturbed)["points"]
    assert rounds(resumed) == rounds(undisturbed)
