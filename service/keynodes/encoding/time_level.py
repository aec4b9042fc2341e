"""A date whose level wanders enters as that level, which goes no further than it was last seen."""

from typing import Annotated

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles
from keynodes.schema import Schema

_Size = Annotated[float, Field(ge=-1e300, le=1e300)]


class TimeLevel(Schema):
    """One output's level, in its own units, at even steps of time."""

    output: int = Field(ge=0)
    start: _Size
    step: float = Field(gt=0)
    levels: list[_Size] = Field(min_length=1, max_length=10_000)
    last: _Size  # the time of the latest row
    rate: float = Field(ge=0)  # the variance that the level gains in a unit of time
    memory: float = Field(gt=0)  # the time in which it falls back by a factor of e

    def at(self, times: Doubles) -> Doubles:
        """A missing time is taken as the latest."""
        places = (np.where(np.isnan(times), self.last, times) - self.start) / self.step + 0.5
        return np.array(self.levels)[places.clip(0, len(self.levels) - 1).astype(np.intp)]

    def variance(self, times: Doubles) -> Doubles:
        """Of how far the level has moved, at times outside those that were seen."""
        distances = np.fmax(np.fmax(times - self.last, self.start - times), 0)
        return np.asarray(-self.rate * self.memory / 2 * np.expm1(-2 * distances / self.memory))
