"""Models are trained once, in the library, and reach each service as imported files."""

import pytest

from tests.serving.models import upload


@pytest.fixture(scope="module")
def served(api):
    """An `api` that holds one model of each kind, under the kind's name."""
    for kind in ("line", "animals", "grades", "pair", "sales"):
        upload(api, kind)
    return api
