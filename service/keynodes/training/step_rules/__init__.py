"""Rules that turn gradients into steps, and the one epoch loop that runs them.

A rule is a few lines over three shared pieces: `StepState` is what it carries from step to step,
`Batches` cuts epochs into batches, and `Backtracking` takes back a step that did harm.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from keynodes.arrays import Indices
from keynodes.training.run import Run
from keynodes.training.step_rules.batches import Batches
from keynodes.training.step_rules.dynamic import Dynamic
from keynodes.training.step_rules.line_search import LineSearch
from keynodes.training.step_rules.scheduled import Scheduled
from keynodes.training.step_rules.state import StepState


class StepRule(Protocol):
    state: StepState
    # Whether it judges each epoch by the loss. It then finds its own rate, and cannot diverge.
    backtracks: bool

    def begin(self, rows: Indices) -> int:
        """Get ready for these rows. Returns how many epochs one call of `step` may cover."""

    def step(self, rows: Indices, first: int, epochs: int) -> None:
        """Run `epochs` on these rows, `first` epochs into the fit."""


STEP_RULES: dict[str, Callable[[Batches, StepState], StepRule]] = {
    "scaled": Scheduled,
    "fixed": Scheduled,
    "dynamic": Dynamic,
    "self_adjusting": LineSearch,
}


def run_epochs(rule: StepRule, rows: Indices, first: int, epochs: int, run: Run) -> None:
    with np.errstate(all="ignore"):  # an overflow shows in the loss, and is then undone
        at_once, end = rule.begin(rows), first + epochs
        for start in range(first, end, at_once):
            rule.step(rows, start, min(at_once, end - start))
            if run.is_out_of_time:
                return
