"""How a caller watches, stops and resumes a training run."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from keynodes.schema import Schema


class Point(Schema):
    """The state of the committee's first member at one check."""

    stage: str = Field(description="Which fit this is: `full`, or `top-K` for a round.")
    epoch: float = Field(description="Passes over the rows so far, counted through the whole run.")
    training_error: float
    validation_error: float
    learning_rate: float
    momentum: float
    hidden_nodes: int
    skipped: float = Field(description="The share of rows that skip learning left out.")


class Event(Schema):
    kind: Literal["grow", "merge", "delete", "rollback", "round"]
    stage: str
    epoch: float
    detail: str


class Monitor:
    """Ignores everything; override what you need. Methods are called from training threads."""

    def point(self, point: Point) -> None:
        """Record a point of the error curve."""

    def event(self, event: Event) -> None:
        """Record a change to the network or to its inputs."""

    def progress(self, share: float) -> None:
        """Record how much of the run is done, from 0 to 1."""

    def check(self) -> None:
        """Called many times a second. Raise anything to stop the run; `train` raises it again."""

    def save_round(self, index: int, checkpoint: bytes) -> None:
        """Keep a finished round, counted from 0, so that another attempt need not repeat it."""

    def saved_rounds(self) -> Sequence[bytes]:
        """What earlier attempts at this same run saved, in order."""
        return ()
