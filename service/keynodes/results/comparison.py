"""A model's error on new rows, beside what it promised or beside another model's."""

from pydantic import Field

from keynodes.schema import Schema

_METRIC = "What the errors measure, such as `rmse`; `root_brier` for classes."


class Outcome(Schema):
    finding: str = Field(description="The result in one sentence.")
    worse: bool = Field(description="Whether the error is above the promised one, beyond noise.")
    rows: int
    variant: str
    metric: str = Field(description=_METRIC)
    error: float
    lower: float = Field(description="With `upper`, the 95% interval of `error`.")
    upper: float
    promised_error: float = Field(description="On the rows that were held out in training.")


class VariantComparison(Schema):
    worse: bool
    variant: str
    error: float
    previous_variant: str
    previous_error: float
    change: float = Field(description="Of the error: 0.1 is 10% higher than the previous one.")
    lower: float = Field(description="With `upper`, the 95% interval of `change`.")
    upper: float


class Comparison(Schema):
    finding: str = Field(description="The result in one sentence.")
    worse: bool = Field(description="Whether any of `variants` is worse, beyond noise.")
    rows: int
    metric: str = Field(description=_METRIC)
    variants: list[VariantComparison] = Field(
        description="For callers who send all of the table's columns, and then, if that differs, "
        "for those who send only the previous model's key nodes."
    )
    warnings: list[str]
