"""What the library raises. Each message names its cause in words meant for the user."""


class KeynodesError(Exception):
    """The base of every error below."""


class InputError(KeynodesError, ValueError):
    """The table, the options or the request cannot be used as given."""


class LimitError(InputError):
    """The input is past one of the stated limits."""


class TrainingError(KeynodesError):
    """Training failed in a way that another attempt would repeat."""


def require(condition: object, fault: str) -> None:
    """For checks of stored data, whose reader words the `ValueError` for the user."""
    if not condition:
        raise ValueError(fault)
