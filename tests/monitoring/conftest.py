import pytest

from keynodes_service.monitoring import counts, drift, mirror


@pytest.fixture(scope="module", autouse=True)
def _short_waits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counts, "WRITE_SECONDS", 0.1)
        patch.setattr(drift, "POLL_SECONDS", 0.1)
        patch.setattr(drift, "CHECK_SECONDS", 0)
        patch.setattr(mirror, "POLL_SECONDS", 0.1)
        yield
