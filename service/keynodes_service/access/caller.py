"""Who is calling."""

from typing import Literal, NamedTuple

from keynodes_service.store.tables import DEFAULT_PROJECT

Role = Literal["predict", "train", "admin"]

# Where a request's scope holds its `Caller`, once the key has been accepted.
CALLER = "keynodes.caller"


class Caller(NamedTuple):
    project: str
    key_id: str
    role: Role


# Whoever needs no stored key: the command line, or any caller of a service without keys.
OPERATOR = Caller(DEFAULT_PROJECT, "", "admin")
