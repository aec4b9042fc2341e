"""What a job asks to have minimised and decided."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from keynodes.schema import Schema

LossName = Literal["auto", "squared", "absolute", "quantile", "poisson", "tweedie"]
Bounds = tuple[float | None, float | None]
Share = Annotated[float, Field(gt=0, lt=1)]
Price = Annotated[float, Field(gt=0, le=1e15)]


class MistakeCosts(Schema):
    false_negative: Price = Field(description="Of missing a positive row.")
    false_positive: Price = Field(description="Of a false alarm.")


class DecisionOptions(Schema):
    """For two classes: from what probability a row is called positive. Give one of the four."""

    positive: bool | int | float | str | None = Field(
        None, description="The class that is looked for. Default: yes, true or 1; else the rarer."
    )
    sensitivity: Share | None = Field(None, description="The share of positive rows to catch.")
    precision: Share | None = Field(None, description="The share of alarms that must be right.")
    threshold: Share | None = Field(None, description="The probability itself.")
    costs: MistakeCosts | None = Field(None, description="Asks for the least cost of mistakes.")

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        aims = self.sensitivity, self.precision, self.threshold, self.costs
        if sum(aim is not None for aim in aims) != 1:
            raise ValueError("Give one of `sensitivity`, `precision`, `threshold` and `costs`.")
        return self


class ObjectiveOptions(Schema):
    weight: str | None = Field(None, description="A column of row weights. It is not an input.")
    loss: LossName = Field(
        "auto",
        description="For numbers. `auto` predicts the mean, through a log link if validation "
        "prefers one. `absolute` predicts the median.",
    )
    quantile: Share | None = Field(None, description="The level, under the `quantile` loss.")
    tweedie_power: float | None = Field(
        None, gt=1, lt=2, description="Under the `tweedie` loss. Default: 1.5."
    )
    exposure: str | None = Field(
        None,
        description="Under `poisson` or `tweedie`: a column that multiplies the prediction, such "
        "as years insured. Requests must hold it.",
    )
    bounds: Bounds | None = Field(
        None,
        description="The least and the greatest prediction, each null for none. Default: the "
        "target's evident range, such as never negative.",
    )
    decision: DecisionOptions | None = None

    @property
    def is_deviance(self) -> bool:
        """Whether the loss is one for counts and amounts, with a log link."""
        return self.loss in ("poisson", "tweedie")
