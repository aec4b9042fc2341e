"""What `keynodes serve --demo` does once the service is ready."""


def run(url: str, key: str | None) -> None:
    """Runs in a thread beside the server, which goes on serving afterwards."""
