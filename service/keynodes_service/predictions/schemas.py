from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from keynodes.forecasting.results import Forecast
from keynodes.results.description import Label
from keynodes.schema import Schema
from keynodes.tables import ReadOptions
from keynodes_service.models.schemas import DIGEST, Question, Share, VariantQuery
from keynodes_service.models.wire import FormatQuery

Numbers = list[float] | list[list[float]]
# Never a string, which the library would take for a path.
JsonTable = list[Any] | dict[str, Any]


class PredictQuery(ReadOptions, FormatQuery, Question):
    stepwise: bool | Annotated[str, Field(max_length=40)] = Field(
        False,
        union_mode="left_to_right",
        description="Rows hold only what has been measured so far, and the reply says what to "
        "measure next. `true`, or a setting in the key-node report, such as `cheap`.",
    )


class ScoreQuery(ReadOptions, Question):
    id_column: str | None = Field(
        None, max_length=1000, description="Copied as it is, as the reply's first column."
    )
    row_number: bool = Field(
        False, description="Add a first column `row`, from 1 below the header."
    )
    include_columns: bool = Field(False, description="Copy the file's columns before the answers.")
    format: Literal["csv", "parquet"] = "csv"


class PredictReply(Schema):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "model": "strength@3",
                    "digest": "9f2c…",
                    "variant": "key",
                    "predictions": [61.9],
                    "warnings": [],
                }
            ]
        }
    )

    model: str = Field(description="The version that answered.")
    digest: str = Field(description=DIGEST)
    variant: str
    predictions: list[Label] | list[list[float]] = Field(
        description="One a row: a number, a label, or with several targets a list."
    )
    targets: list[str] | None = Field(None, description="With several targets: their order.")
    classes: list[Label] | None = None
    probabilities: list[list[float]] | None = Field(None, description="In the order of `classes`.")
    lower: Numbers | None = None
    upper: Numbers | None = None
    baseline: Numbers | None = Field(None, description="The average prediction.")
    effects: list[dict[str, float | list[float]]] | None = Field(
        None, description="By input. With `baseline`, a row's effects add up to its prediction."
    )
    explained_classes: list[Label] | None = Field(
        None, description="For classes: the one whose probability a row's effects add up to."
    )
    measure_next: list[list[str]] | None = Field(
        None, description="With `stepwise`: for each row; empty once its answer is settled."
    )
    variants: list[str | None] | None = Field(
        None, description="With `stepwise`: the variant that answered each row."
    )
    warnings: list[str]


class StoredDataset(Schema):
    dataset_id: str = Field(max_length=100)


class ForecastOptions(VariantQuery):
    interval: Share | None = Field(None, description="The share that bands hold. Default: 0.9.")
    series: list[Label] | None = Field(None, description="The series wanted. Default: all.")

    @field_validator("series", mode="before")
    @classmethod
    def _as_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given


class FutureQuery(FormatQuery, VariantQuery):
    pass


class ForecastQuery(ReadOptions, FormatQuery, ForecastOptions):
    pass


class ForecastRequest(ForecastOptions):
    history: JsonTable | None = Field(
        None, description="Rows to continue. Default: the training series."
    )
    future: JsonTable | None = Field(None, description="Rows with the covariates' coming values.")


class ForecastReply(Forecast):
    model: str = Field(description="The version that answered.")
    digest: str = Field(description=DIGEST)


class FittedQuery(VariantQuery):
    series: str | None = Field(None, max_length=1000, description="Default: the first.")
