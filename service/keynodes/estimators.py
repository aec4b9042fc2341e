"""scikit-learn estimators that predict from their key nodes, and select them as features."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import compress
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keynodes.cores import usable_cores
from keynodes.errors import InputError, TrainingError
from keynodes.model.model import Model, Prediction
from keynodes.options import TrainingOptions
from keynodes.options.algorithm import Effort
from keynodes.options.objective import LossName
from keynodes.pipeline import train
from keynodes.planning.table import FEWEST_ROWS
from keynodes.tables import Cells, Column, Rule, Table, read_cells, read_table
from keynodes.tables.names import counted, listed, unique_names

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.feature_selection import SelectorMixin
    from sklearn.utils import check_array, check_random_state, multiclass, validation
except ModuleNotFoundError as error:
    raise ImportError("The estimators need `pip install 'keynodes[sklearn]'`.") from error

Feature = str | int  # a column's name or position
_Target = tuple[str, NDArray[Any], list[Any] | None]  # name, values, and the labels of classes


class _KeyNodeEstimator(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        effort: Effort = "balanced",
        n_features_to_select: int | None = None,
        tolerance: float = 0.01,
        threshold: float = 0.9,
        keep: Sequence[Feature] | None = None,
        costs: Mapping[Feature, float] | None = None,
        feature_groups: Sequence[Mapping[str, Any]] | None = None,
        budget: float | None = None,
        categorical: Sequence[Feature] | None = None,
        shuffle: bool = False,
        keep_outliers: bool = False,
        algorithm: Mapping[str, Any] | None = None,
        time_limit_seconds: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.effort = effort
        self.n_features_to_select = n_features_to_select
        self.tolerance = tolerance
        self.threshold = threshold
        self.keep = keep
        self.costs = costs
        self.feature_groups = feature_groups
        self.budget = budget
        self.categorical = categorical
        self.shuffle = shuffle
        self.keep_outliers = keep_outliers
        self.algorithm = algorithm
        self.time_limit_seconds = time_limit_seconds
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Find the key nodes and train on them. Rows that share a group are validated together."""
        cells = self._cells(X, y, reset=True)
        validation.check_consistent_length(range(cells.rows), y, groups)
        if cells.rows < FEWEST_ROWS:
            raise InputError(f"Found {counted(cells.rows, 'sample')}; fitting needs {FEWEST_ROWS}.")
        features, targets = read_table(cells), self._targets(y)
        roles: dict[str, Any] = {} if groups is None else {"group": _numbered(groups)}
        if sample_weight is not None:
            roles["weight"] = _weights(sample_weight, cells.rows)
        beside = [*targets, *((role, values, None) for role, values in roles.items())]
        names = unique_names([*features.names, *(name for name, _, _ in beside)], [])
        others = [
            _column(name, values, levels)
            for name, (_, values, levels) in zip(names[len(cells.names) :], beside, strict=True)
        ]
        options = self._options(
            features,
            targets=[column.name for column in others[: len(targets)]],
            roles={role: one.name for role, one in zip(roles, others[len(targets) :], strict=True)},
        )
        table = Table(cells.rows, (*features.columns, *others))
        self._adopt(train(table, options, threads=self._threads()), features.names)
        _warn([*features.warnings, *self.model_.description.warnings], stacklevel=3)
        return self

    def transform(self, X: Any) -> Any:
        """The selected columns."""
        try:
            return super().transform(X)
        except TypeError:  # scikit-learn finds no type for a pandas frame of numbers and dates.
            if not hasattr(X, "iloc"):
                raise
            return super().transform(X.astype(object))

    def _targets(self, y: Any) -> list[_Target]:
        raise NotImplementedError

    def _objective(self, named: Callable[[Feature], str]) -> dict[str, Any]:
        """The training options that only this kind of estimator has."""
        raise NotImplementedError

    def _cells(self, X: Any, y: Any = "no_validation", *, reset: bool) -> Cells:
        """A frame keeps each column's type, and so does an array with words or dates."""
        if _is_frame(X):
            validation.validate_data(self, X, y, reset=reset, skip_check_array=True)
            frame = read_cells(X)
            columns = list(frame.columns.values())
            declared = [name in frame.categories for name in frame.names]
        else:
            array = check_array(_typed(X), dtype=None, ensure_all_finite=False, estimator=self)
            cells = array.flat if array.dtype.kind in "OU" else ()
            if not any(isinstance(cell, str | date) for cell in cells):
                array = check_array(
                    array, dtype=np.float64, ensure_all_finite="allow-nan", estimator=self
                )
            validation.validate_data(self, array, y, reset=reset, skip_check_array=True)
            columns, declared = list(array.T), []
        given = getattr(self, "feature_names_in_", [f"x{i}" for i in range(len(columns))])
        named = read_cells({"columns": dict(zip(unique_names(given, []), columns, strict=True))})
        named.categories = set(compress(named.names, declared))
        return named

    def _options(
        self, features: Table, targets: list[str], roles: Mapping[str, str]
    ) -> TrainingOptions:
        def named(feature: Feature) -> str:
            if isinstance(feature, str):
                return features[feature].name
            if not -len(features.columns) <= feature < len(features.columns):
                raise InputError(f"X has no column at position {feature}.")
            return features.columns[feature].name

        categorical = [named(feature) for feature in _listed(self.categorical)]
        # What is in X was put there as a feature, even if it counts 1, 2, 3. Prose still goes.
        wordy = [
            column.name
            for column in features.columns
            if column.type in ("identifier", "text")
            and column.rule.kind == "category"
            and column.name not in categorical
        ]
        if wordy:
            _warn([f"Left out as identifiers or free text: {listed(wordy)}."], stacklevel=4)
        objective = self._objective(named)
        key_nodes = {
            "extract": True,
            "threshold": self.threshold,
            "tolerance": self.tolerance,
            "sizes": [] if self.n_features_to_select is None else [self.n_features_to_select],
            "keep": [named(feature) for feature in _listed(self.keep)],
            "costs": {named(feature): cost for feature, cost in (self.costs or {}).items()},
            "groups": [
                {**group, "inputs": [named(feature) for feature in _listed(group.get("inputs"))]}
                for group in self.feature_groups or ()
            ],
            "budget": self.budget,
        }
        return TrainingOptions.model_validate(
            {
                "target": targets,
                **objective,
                "weight": roles.get("weight"),
                "inputs": [
                    name
                    for name in features.names
                    if name not in (*wordy, objective.get("exposure"))
                ],
                "categorical": categorical,
                "effort": self.effort,
                "seed": self._seed(),
                "time_limit_seconds": self.time_limit_seconds,
                "validation": {"group": roles.get("group"), "shuffle": self.shuffle},
                "keep_outliers": self.keep_outliers,
                "key_nodes": key_nodes,
                "algorithm": dict(self.algorithm or {}),
            }
        )

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _threads(self) -> int:
        """As in joblib: None is one, -1 is every core and -2 all but one."""
        jobs = self.n_jobs or 1
        return jobs if jobs > 0 else max(1, usable_cores() + 1 + jobs)

    def _adopt(self, model: Model, names: list[str]) -> None:
        size = self.n_features_to_select
        wanted = f"top-{size}" if size else "key" if self.budget is None else "budget"
        variants = model.description.variants
        if not (variant := next((one for one in variants if one.name == wanted), None)):
            raise TrainingError(
                f"The time limit came before the features of {wanted!r} were found. "
                "Raise `time_limit_seconds`."
            )
        rates = {entry.name: entry.contribution for entry in model.report.inputs}
        self.model_ = model
        self.variant_ = variant.name
        self.key_nodes_ = [name for name in rates if name in variant.inputs]
        self.support_: NDArray[np.bool_] = np.isin(names, variant.inputs)
        self.feature_importances_ = np.array([rates.get(name, 0.0) for name in names])

    def _predict(self, X: Any) -> Prediction:
        validation.check_is_fitted(self)
        prediction = self.model_.predict(self._cells(X, reset=False), variant=self.variant_)
        _warn(prediction.warnings, stacklevel=4)
        return prediction

    def _get_support_mask(self) -> NDArray[np.bool_]:
        validation.check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class KeyNodeRegressor(RegressorMixin, _KeyNodeEstimator):  # type: ignore[misc]
    """Predicts one or several numbers from the fewest columns that do as well as all of them.

    `n_features_to_select` fixes how many are kept. `keep`, `costs` and `categorical` take columns
    by name or position. The other parameters are the training options of the same names.
    """

    def __init__(
        self,
        *,
        effort: Effort = "balanced",
        n_features_to_select: int | None = None,
        tolerance: float = 0.01,
        threshold: float = 0.9,
        keep: Sequence[Feature] | None = None,
        costs: Mapping[Feature, float] | None = None,
        feature_groups: Sequence[Mapping[str, Any]] | None = None,
        budget: float | None = None,
        categorical: Sequence[Feature] | None = None,
        shuffle: bool = False,
        keep_outliers: bool = False,
        algorithm: Mapping[str, Any] | None = None,
        time_limit_seconds: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        loss: LossName = "auto",
        quantile: float | None = None,
        tweedie_power: float | None = None,
        exposure: Feature | None = None,
    ) -> None:
        super().__init__(
            effort=effort,
            n_features_to_select=n_features_to_select,
            tolerance=tolerance,
            threshold=threshold,
            keep=keep,
            costs=costs,
            feature_groups=feature_groups,
            budget=budget,
            categorical=categorical,
            shuffle=shuffle,
            keep_outliers=keep_outliers,
            algorithm=algorithm,
            time_limit_seconds=time_limit_seconds,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.loss = loss
        self.quantile = quantile
        self.tweedie_power = tweedie_power
        self.exposure = exposure

    def _objective(self, named: Callable[[Feature], str]) -> dict[str, Any]:
        exposure = None if self.exposure is None else named(self.exposure)
        settings = {name: getattr(self, name) for name in ("loss", "quantile", "tweedie_power")}
        return settings | {"task": "regression", "exposure": exposure}

    def predict(self, X: Any) -> NDArray[np.float64]:
        return np.asarray(self._predict(X).predictions).reshape(-1, *self._target_shape)

    def _targets(self, y: Any) -> list[_Target]:
        values = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        self._target_shape = values.shape[1:]
        columns = values.reshape(len(values), -1).T
        names = getattr(y, "columns", [_name_of(y)] * len(columns))
        return [(str(name), column, None) for name, column in zip(names, columns, strict=True)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class KeyNodeClassifier(ClassifierMixin, _KeyNodeEstimator):  # type: ignore[misc]
    """Predicts a class from the fewest columns that do as well as all of them.

    `n_features_to_select` fixes how many are kept. `keep`, `costs` and `categorical` take columns
    by name or position. The other parameters are the training options of the same names.
    """

    def __init__(
        self,
        *,
        effort: Effort = "balanced",
        n_features_to_select: int | None = None,
        tolerance: float = 0.01,
        threshold: float = 0.9,
        keep: Sequence[Feature] | None = None,
        costs: Mapping[Feature, float] | None = None,
        feature_groups: Sequence[Mapping[str, Any]] | None = None,
        budget: float | None = None,
        categorical: Sequence[Feature] | None = None,
        shuffle: bool = False,
        keep_outliers: bool = False,
        algorithm: Mapping[str, Any] | None = None,
        time_limit_seconds: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        decision: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(
            effort=effort,
            n_features_to_select=n_features_to_select,
            tolerance=tolerance,
            threshold=threshold,
            keep=keep,
            costs=costs,
            feature_groups=feature_groups,
            budget=budget,
            categorical=categorical,
            shuffle=shuffle,
            keep_outliers=keep_outliers,
            algorithm=algorithm,
            time_limit_seconds=time_limit_seconds,
            n_jobs=n_jobs,
            random_state=random_state,
        )
        self.decision = decision

    def predict(self, X: Any) -> NDArray[Any]:
        labels = self._predict(X).predictions
        return np.asarray(self.classes_[self._places(labels)])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """One column for each of `classes_`. A class whose rows have no weight has no chance."""
        prediction = self._predict(X)
        probabilities = np.zeros((len(prediction.predictions), len(self.classes_)))
        probabilities[:, self._places(prediction.classes)] = prediction.probabilities
        return probabilities

    def _places(self, labels: Any) -> NDArray[np.intp]:
        place_of = {label: place for place, label in enumerate(self.classes_.tolist())}
        return np.array([place_of[label] for label in labels], np.intp)

    def _objective(self, named: Callable[[Feature], str]) -> dict[str, Any]:
        return {"task": "classification", "decision": self.decision and dict(self.decision)}

    def _targets(self, y: Any) -> list[_Target]:
        labels = validation.column_or_1d(y, warn=True)
        validation.assert_all_finite(labels, input_name="y")
        multiclass.check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        return [(_name_of(y), codes, self.classes_.tolist())]


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def _typed(X: Any) -> Any:
    """Mixed cells as objects, or NumPy would make text of them all. `pandas.NA` becomes None."""
    if not (isinstance(X, list) or (isinstance(X, np.ndarray) and X.dtype == object)):
        return X
    cells = np.array(X, dtype=object)
    is_missing = [type(cell).__name__ == "NAType" for cell in cells.flat]
    cells[np.array(is_missing, bool).reshape(cells.shape)] = None
    return cells


def _listed(features: Sequence[Feature] | None) -> list[Feature]:
    """Takes one name too, and a mask, whose True must not pass for position 1."""
    if features is None or isinstance(features, str):
        return [features] if features else []
    if np.asarray(features).dtype == bool:
        return [position for position, is_chosen in enumerate(features) if is_chosen]
    return list(features)


def _name_of(y: Any) -> str:
    return str(getattr(y, "name", None) or "y")


def _weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    weights = np.asarray(sample_weight, np.float64)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"`sample_weight` has the shape {weights.shape}, for {rows:,} samples.")
    return np.broadcast_to(weights, rows).copy()


def _numbered(groups: Any) -> NDArray[np.intp]:
    return np.unique(validation.column_or_1d(groups), return_inverse=True)[1]


def _column(name: str, values: NDArray[Any], levels: list[Any] | None) -> Column:
    """Made by hand, since the reader would take the classes "a" and "A" for one."""
    rule = Rule(name=name, kind="category" if levels else "number", levels=levels or [])
    return Column(name, rule.kind, rule, np.ascontiguousarray(values, np.float64))


def _warn(sentences: Sequence[str], stacklevel: int) -> None:
    for sentence in sentences:
        warnings.warn(sentence, UserWarning, stacklevel=stacklevel)
