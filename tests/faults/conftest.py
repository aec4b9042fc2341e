import pytest

from tests.support.script import Script


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


@pytest.fixture(params=["embedded", "celery"])
def site(request, script):
    """A scripted deployment, in each mode."""
    fixture = "cluster" if request.param == "celery" else "deployment"
    return script.install(request.getfixturevalue(fixture))
