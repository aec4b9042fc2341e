"""The service inside the test's own process, on a loopback port, training in a thread."""

from contextlib import contextmanager

from tests.support.api import Api


@contextmanager
def running(data_dir, **settings):
    """An `Api` on a service without keys. Its `context` reaches the database and the settings."""
    from keynodes_cli.local import local_service
    from keynodes_service.settings import Settings

    with (
        local_service(Settings(data_dir=data_dir, **settings), private=False) as service,
        Api(service.url) as api,
    ):
        api.context = service.context
        yield api
