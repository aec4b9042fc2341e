"""The client's calls on trained models."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal, cast

import httpx
import orjson

from keynodes_client import replies
from keynodes_client.connection import Repeated
from keynodes_client.files import writing
from keynodes_client.options import ReadOptions
from keynodes_client.replies import Model, ModelSummary, ModelVersion, Saved
from keynodes_client.session import Session, path_of
from keynodes_client.tables import Data, encode

ModelRef = str | ModelVersion  # `name`, `name@3`, `name@alias`, or a model that a call returned
Output = str | os.PathLike[str] | BinaryIO


class ModelCalls(Session):
    def predict(
        self,
        model: ModelRef,
        data: Data,
        *,
        variant: str | None = None,
        interval: float | None = None,
        explain: bool = False,
        threshold: float | None = None,
        stepwise: bool | str = False,
        monitor: bool = True,
        read: ReadOptions | None = None,
    ) -> replies.Prediction:
        """With `stepwise`, a row holds what is measured so far, and gets `measure_next`.

        `monitor=False` keeps made-up rows out of drift and shadows.
        """
        query = {"variant": variant, "interval": interval, "explain": explain, **(read or {})}
        query |= {"threshold": threshold, "stepwise": stepwise or None}
        query["monitor"] = None if monitor else "false"
        reply: replies.Prediction = self._connection.json(
            "POST", model_path(model, "predict"), query=query, body=encode(data), repeatable=True
        )
        return self._emit_warnings(reply)

    def score(
        self,
        model: ModelRef,
        data: Data,
        to: Output,
        *,
        id_column: str | None = None,
        format: Literal["csv", "parquet"] | None = None,
        variant: str | None = None,
        interval: float | None = None,
        explain: bool = False,
        threshold: float | None = None,
        row_number: bool = False,
        include_columns: bool = False,
        monitor: bool = True,
        read: ReadOptions | None = None,
    ) -> Saved:
        """Predict any number of rows into a file: Parquet if its name says so, or else CSV."""
        query = {"variant": variant, "interval": interval, "explain": explain, **(read or {})}
        query |= {"row_number": row_number or None, "include_columns": include_columns or None}
        query |= {
            "threshold": threshold,
            "monitor": None if monitor else "false",
            "id_column": id_column,
            "format": format or _format(to, "parquet", "csv"),
        }
        return self._save(to, "POST", model_path(model, "score"), query=query, body=encode(data))

    def forecast(
        self,
        model: ModelRef,
        history: Data | None = None,
        *,
        future: Data | None = None,
        series: replies.Label | Sequence[replies.Label] | None = None,
        interval: float | None = None,
        variant: str | None = None,
        read: ReadOptions | None = None,
    ) -> replies.Forecast:
        """Continue the training series, or those of `history`. `future` gives the covariates."""
        query = {
            "variant": variant,
            "interval": interval,
            "series": Repeated.of(series),
            **(read or {}),
        }
        reply: replies.Forecast = self._connection.json(
            "POST",
            model_path(model, "forecast"),
            query=query,
            repeatable=True,
            **_series(history, future),
        )
        return self._emit_warnings(reply)

    def save_forecast(
        self,
        model: ModelRef,
        to: Output,
        history: Data | None = None,
        *,
        future: Data | None = None,
        series: replies.Label | Sequence[replies.Label] | None = None,
        interval: float | None = None,
        variant: str | None = None,
        read: ReadOptions | None = None,
    ) -> Saved:
        """As `forecast`, into a CSV file."""
        query = {
            "variant": variant,
            "interval": interval,
            "series": Repeated.of(series),
            "format": "csv",
            **(read or {}),
        }
        path = model_path(model, "forecast")
        return self._save(to, "POST", path, query=query, **_series(history, future))

    def future(self, model: ModelRef, *, variant: str | None = None) -> dict[str, Any]:
        """The rows that `future` must fill in: each series' coming times, and its covariates."""
        return self._get(model, "future", variant=variant, format="json")

    def evaluate(
        self,
        model: ModelRef,
        data: Data,
        *,
        record: bool = False,
        label: str | None = None,
        variant: str | None = None,
        read: ReadOptions | None = None,
    ) -> replies.Evaluation:
        """Each variant's metrics on a table that has the target.

        `record` adds the error of `variant` to the version's track record, under `label`.
        """
        query = {"record": record or None, "label": label, "variant": variant, **(read or {})}
        reply: replies.Evaluation = self._connection.json(
            "POST", model_path(model, "evaluate"), query=query, body=encode(data), repeatable=True
        )
        return self._emit_warnings(reply)

    def model(self, model: ModelRef) -> Model:
        return cast(Model, self._get(model))

    def key_nodes(self, model: ModelRef) -> replies.KeyNodes:
        return cast(replies.KeyNodes, self._get(model, "key-nodes"))

    def curves(self, model: ModelRef, *, variant: str | None = None) -> dict[str, Any]:
        """How the average prediction moves with each input."""
        return self._get(model, "curves", variant=variant)

    def fit(self, model: ModelRef, *, variant: str | None = None) -> dict[str, Any]:
        """Actual beside predicted values on held-out rows, or the confusion of classes."""
        return self._get(model, "fit", variant=variant)

    def fitted(
        self, model: ModelRef, *, series: replies.Label | None = None, variant: str | None = None
    ) -> dict[str, Any]:
        """A training series beside its one-step forecasts."""
        return self._get(model, "fitted", series=series, variant=variant)

    def models(self) -> Iterator[ModelSummary]:
        """The newest version of each name."""
        return self._pages("/v1/models")

    def versions(self, name: str) -> Iterator[ModelSummary]:
        """Newest first."""
        return self._pages(model_path(name, "versions"))

    def delete_model(self, model: ModelRef) -> None:
        """`name@3` deletes that version, and a bare name every version."""
        self._connection.send("DELETE", model_path(model))

    def export(
        self,
        model: ModelRef,
        to: Output,
        *,
        format: Literal["keynodes", "onnx"] | None = None,
        variant: str | None = None,
    ) -> Saved:
        """Save a model: as ONNX if the file's name says so, or else in our own format."""
        query = {"format": format or _format(to, "onnx", "keynodes"), "variant": variant}
        return self._save(to, "GET", model_path(model, "export"), query=query)

    def import_model(
        self, file: str | os.PathLike[str] | bytes, *, name: str | None = None
    ) -> Model:
        """Store an exported model as the next version of `name`."""
        model: Model = self._connection.json(
            "POST", "/v1/models/import", query={"name": name}, body=encode(file)
        )
        return model

    def _get(self, model: ModelRef, *rest: str, **query: object) -> dict[str, Any]:
        return cast(
            dict[str, Any], self._connection.json("GET", model_path(model, *rest), query=query)
        )

    def _save(self, to: Output, method: str, path: str, **request: Any) -> Saved:
        with writing(to) as file:
            reply = self._connection.send(method, path, into=file, repeatable=True, **request)
        saved = Saved(
            model=reply.headers.get("Keynodes-Model", ""),
            variant=reply.headers.get("Keynodes-Variant"),
            warnings=orjson.loads(reply.headers.get("Keynodes-Warnings", "[]")),
        )
        return self._emit_warnings(saved)


def reference_of(model: ModelRef) -> str:
    return model if isinstance(model, str) else f"{model['name']}@{model['version']}"


def model_path(model: ModelRef, *rest: str) -> str:
    return path_of("models", reference_of(model), *rest)


def _format(output: Output, suffix: str, otherwise: str) -> str:
    is_named = isinstance(output, str | os.PathLike) and Path(output).suffix.lower() == f".{suffix}"
    return suffix if is_named else otherwise


def _series(history: Data | None, future: Data | None) -> dict[str, Any]:
    """A forecast's request: the history, or a form that has the future beside it."""
    if future is None:
        return {"body": b"{}" if history is None else encode(history)}
    tables = {"file": history, "future": future}
    bodies = {name: encode(data) for name, data in tables.items() if data is not None}
    files = {
        name: body.read_bytes() if isinstance(body, Path) else body for name, body in bodies.items()
    }
    form = httpx.Request("POST", "/", files=files)
    return {"body": form.read(), "headers": {"Content-Type": form.headers["Content-Type"]}}
