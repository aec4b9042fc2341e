"""Commands that work through the HTTP API. Each imports the client only when it runs."""

from keynodes_cli.commands import answers, jobs, models, train
from keynodes_cli.main import Subparsers


def register(subparsers: Subparsers) -> None:
    for module in (train, answers, models, jobs):
        module.register(subparsers)
