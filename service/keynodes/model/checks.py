"""Refuses a model file whose parts do not fit together. The kernels check no bounds themselves.

A checksum shows only that a file is as it was written, and anyone can write one.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keynodes.drift.histograms import watched_count
from keynodes.errors import LimitError, require
from keynodes.inference.fitted import FittedTable
from keynodes.inference.imputation import DRAWS
from keynodes.inference.intervals import ResidualFeatures
from keynodes.inference.record import Record
from keynodes.inference.stepwise_rule import is_coherent
from keynodes.limits import Limits
from keynodes.losses import RegressionLoss
from keynodes.model.feature_checks import check_features, check_features_fit
from keynodes.model.header import Header
from keynodes.network.network import Network
from keynodes.results.description import InputDescription, ModelDescription
from keynodes.tables import Label, Rule
from keynodes.tables.names import LONGEST_NAME, check_width
from keynodes.tables.numbers import LARGEST

_VARIANT = re.compile(r"full|key|budget|top-[0-9]{1,9}")
_MOST_VARIANTS, _MOST_REFERENCE_ROWS = 1_000, 1_024
_HUGE = 1e10 * LARGEST


def check_weights(count: int, limits: Limits) -> None:
    if count > limits.network_weights:
        raise LimitError(
            f"The model has a network of {count:,} weights; "
            f"the limit is {limits.network_weights:,}."
        )


def check_header(header: Header, limits: Limits) -> None:
    description = header.description
    columns, variants = [one.name for one in description.inputs], description.variants
    check_width(len(columns), limits)
    if (classes := len(description.classes or ())) > limits.classes:
        raise LimitError(f"The model has {classes:,} classes; the limit is {limits.classes:,}.")
    names = [variant.name for variant in variants]
    require(0 < len(set(names)) == len(names) <= _MOST_VARIANTS, "its list of variants is wrong")
    require(all(map(_VARIANT.fullmatch, names)), "a variant has an impossible name")
    require(names[0] == "full" and variants[0].inputs == columns, "`full` lacks some inputs")
    require(0 < len(set(columns)) == len(columns), "its inputs are not distinct")
    require(
        {one.name for one in header.report.inputs} == set(columns), "its report has other inputs"
    )
    require(all(0 <= one.contribution < 2 for one in header.report.inputs), "a rate is impossible")
    require(description.default_variant in (None, *names), "its default variant is not there")
    if stepwise := header.report.stepwise:
        inputs = {variant.name: variant.inputs for variant in variants}
        require(is_coherent(stepwise, inputs), "its steps do not fit its variants")
    require(0 < description.rows < 2**53, "its count of rows is impossible")
    require((description.task == "forecasting") == bool(header.forecast_setup), "its task is wrong")
    _check_targets(header)
    check_features(header.features, columns)
    if setup := header.forecast_setup:
        require(set(setup.calibrations) == set(names), "a variant lacks its calibration")
        require(not header.rules, "a forecasting model has rules for inputs")
    else:
        _check_columns(header)
        _check_weights_and_exposure(header)
        _check_drift_reference(header)


def check_networks(description: ModelDescription, networks: dict[str, Network]) -> None:
    for variant in description.variants:
        network = networks[variant.name]
        require(
            variant.inputs
            and list(network.encoder.columns) == variant.inputs
            and network.hidden_nodes == variant.hidden_nodes,
            f"the network of {variant.name} is not the one described",
        )


def check_table_model(model: FittedTable) -> None:
    description = model.description
    for network, record in {
        model.networks[name]: model.records[name] for name in model.networks
    }.items():
        _check_record(model, network, record)
    _check_array(model.average, "average", model.loss.classes or model.loss.size)
    rows = model.reference_rows
    _check_array(np.nan_to_num(rows), "reference_rows", len(model.rules), None)
    require(
        DRAWS <= rows.shape[1] <= _MOST_REFERENCE_ROWS, "the reference rows are too few or many"
    )
    ends = np.array([_ends(one) for one in description.inputs])
    require(
        not ((rows < ends[:, :1]) | (rows > ends[:, 1:])).any(), "a reference row is impossible"
    )


def _check_targets(header: Header) -> None:
    description, targets = header.description, header.targets
    classes, rules = description.classes, header.target_rules
    require([rule.name for rule in rules] == description.targets != [], "its targets lack rules")
    require((description.task == "classification") == (classes is not None), "its task is wrong")
    if classes is None:
        size, fits = len(rules), targets.classes == 0
        fits &= all(rule.kind == "number" for rule in rules)
    else:
        size, fits = 1 if len(classes) == 2 else len(classes), targets.classes == len(classes) > 1
        fits &= len(rules) == 1 and rules[0].kind == "category" and rules[0].levels == classes
    require(
        fits and size == targets.size == len(targets.offsets) == len(targets.scales),
        "its outputs do not fit its targets",
    )
    require(all(0 < scale < _HUGE for scale in targets.scales), "a target's scale is impossible")
    require(all(abs(offset) < _HUGE for offset in targets.offsets), "an offset is impossible")
    if isinstance(targets, RegressionLoss):
        require(len(targets.bounds or rules) == size, "its bounds do not fit its targets")
        require((targets.limits[0] < targets.limits[1]).all(), "its bounds are impossible")
        require(description.metric in (None, targets.metric), "its metric is not its loss's")
    if description.positive is not None:
        labels = [(type(one), one) for one in classes or ()]
        is_class = (type(description.positive), description.positive) in labels
        require(is_class and len(labels) == 2, "its positive class is not one of two")


def _check_drift_reference(header: Header) -> None:
    if (reference := header.drift_reference) is None:
        return
    require(
        len(reference.inputs) == len(header.rules), "its histograms are not those of its inputs"
    )
    require(set(reference.answers) == set(header.stored_as), "a variant lacks its histograms")
    count = watched_count(header.targets.classes, header.targets.size)
    for answers in reference.answers.values():
        require(len(answers.histograms) == count, "its histograms are not those of its targets")
    for rule, histogram in zip(header.rules, reference.inputs, strict=True):
        is_level = not rule.levels or all(-1 <= one < len(rule.levels) for one in histogram.typical)
        require(is_level and sum(histogram.counts) + histogram.missing, "a histogram is impossible")


def _check_weights_and_exposure(header: Header) -> None:
    rule, described = header.exposure_rule, header.description.exposure
    require((rule and rule.name) == (described and described.name), "its exposure lacks a rule")
    require(not rule or header.targets.link == "log", "its loss takes no exposure")
    taken = {one.name for one in (*header.rules, *header.target_rules)}
    for one in filter(None, [rule, header.weight_rule]):
        require(one.kind == "number" and one.name not in taken, "a column has two roles")
        taken.add(one.name)


def _check_columns(header: Header) -> None:
    inputs, rules = header.description.inputs, {rule.name: rule for rule in header.rules}
    require(
        [(rule.name, rule.kind, rule.levels) for rule in header.rules]
        == [(one.name, one.type, one.levels or []) for one in inputs],
        "its rules are not those of its inputs",
    )
    names = [*rules, *header.description.targets]
    require(len(set(names)) == len(names), "a target is also an input")
    require(all(0 < len(name) <= 2 * LONGEST_NAME for name in names), "a name is impossible")
    for rule in (*header.rules, *header.target_rules):
        _check_levels(rule)
    for one in inputs:
        low, high = _ends(one)
        require(-LARGEST <= low <= high <= LARGEST, "an input's range is impossible")
        if one.type == "datetime":
            for seconds in low, high:
                rules[one.name].write_time(seconds)  # raises outside the calendar
    check_features_fit(header.features, rules)


def _check_levels(rule: Rule) -> None:
    levels: Sequence[Label] = rule.levels
    require(bool(levels) == (rule.kind == "category"), "a column's levels do not fit its type")
    require(
        all(type(x) is not int or -(2**63) <= x < 2**64 for x in levels), "a level is too large"
    )
    if rule.levels_of:
        is_text = rule.levels_of == "datetime"
        require(all(isinstance(x, str) == is_text for x in levels), "a level has the wrong type")


def _check_record(model: FittedTable, network: Network, record: Record) -> None:
    classes, targets = model.loss.classes, len(model.target_rules)
    _check_array(record.fit, "fit", 3 if classes else 2, targets, None)
    if conformal_scale := record.conformal_scale:
        _check_array(conformal_scale.scores, "scores", targets, None, dtype=np.float32)
        importance = {one.name: one.contribution for one in model.report.inputs}
        features = ResidualFeatures(network, importance, conformal_scale.scores.shape[1])
        _check_array(conformal_scale.weights, "spread", targets, features.count + 2)
        require(
            (
                conformal_scale.scores.shape[1] > 2
                if conformal_scale.is_signed
                else conformal_scale.scores.min() >= 0
            )
            and conformal_scale.weights[:, -1].min() > 0
            and np.abs(conformal_scale.weights).max() < 1e30,
            "its intervals are impossible",
        )
    else:
        pairs, counts = record.fit[:2], record.fit[2]
        require(
            record.fit.min() >= 0 and pairs.max() < classes and counts.max() < 2**40,
            "its confusion matrix is impossible",
        )


def _check_array(array: NDArray[Any], name: str, *shape: int | None, dtype: type = float) -> None:
    """A size of None is any but zero."""
    require(
        array.dtype == dtype
        and array.ndim == len(shape)
        and array.size
        and all(wanted in (size, None) for size, wanted in zip(array.shape, shape, strict=True)),
        f"the array {name} has the wrong shape or type",
    )
    require(float(np.abs(array).max()) < 1e20 * _HUGE, f"the array {name} holds impossible values")


def _ends(one: InputDescription) -> tuple[float, float]:
    if one.levels:
        return 0, len(one.levels) - 1
    require(one.minimum is not None and one.maximum is not None, "an input lacks its range")
    return one.minimum or 0, one.maximum or 0
