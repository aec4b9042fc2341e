"""An HTTP client with the steps that most tests begin with."""

import time

import httpx

from tests.support.data import regression_csv


def eventually(condition, seconds=60):
    """The first true value of `condition()`. The time is a guard against hanging, not a target."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.02)
    return value


class Api(httpx.Client):
    def __init__(self, url, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Plain HTTP only, and loading the certificates would take longer than most tests.
        super().__init__(base_url=url, headers=headers, timeout=120, trust_env=False, verify=False)
        self.url = url

    def ok(self, method, path, **request):
        """The JSON of a reply that must succeed."""
        reply = self.request(method, path, **request)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def upload(self, table=None, **query):
        """Upload a file's bytes, by default `regression_csv()`, and return the dataset."""
        return self.ok("POST", "/v1/datasets", content=table or regression_csv(), params=query)

    def submit(self, dataset=None, **fields):
        """Submit a job, by default a `fast` one for `y` on a new default dataset."""
        dataset = dataset or self.upload()
        body = {"dataset_id": dataset["id"], "target": "y", "effort": "fast"} | fields
        return self.ok("POST", "/v1/jobs", json=body)

    def job(self, job):
        return self.ok("GET", f"/v1/jobs/{job['id']}")

    def finish(self, job):
        """The job once it has ended."""
        job = self.ok("GET", f"/v1/jobs/{job['id']}", params={"wait": 110})
        assert job["status"] not in ("queued", "running"), job
        return job

    def train(self, dataset=None, **fields):
        """Train as `submit` would, and return the model's reference: `name@1`."""
        job = self.finish(self.submit(dataset, **fields))
        assert job["status"] == "succeeded", job["error"]
        return f"{job['model']['name']}@{job['model']['version']}"

    def under_way(self, job, attempt=1):
        """The job, once this attempt at it has reported progress."""

        def reported():
            now = self.job(job)
            assert now["status"] in ("queued", "running"), now
            running = (now["status"], now["attempt"]) == ("running", attempt)
            return running and now["progress"] > 0 and now

        return eventually(reported)

    def history(self, job, **query):
        return self.ok("GET", f"/v1/jobs/{job['id']}/history", params=query)


def refusal(reply, status):
    """The `detail` of a reply that must be a problem document with this status."""
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert (problem["status"], problem["request_id"]) == (status, reply.headers["x-request-id"])
    return problem["detail"]
