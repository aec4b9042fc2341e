"""The loss that a plan asks for, and its rows' targets and weights under it."""

import numpy as np

from keynodes import losses
from keynodes.arrays import Doubles, Floats
from keynodes.losses import Loss, Targets
from keynodes.options.algorithm import Algorithm
from keynodes.planning import Plan
from keynodes.weighted import weighted_mean


def plan_targets(plan: Plan, algorithm: Algorithm) -> Targets:
    values, functions = _values(plan), algorithm.output_functions
    asked, bounds = plan.objective.options, plan.objective.bounds
    loss: Loss
    if plan.task == "classification":
        loss = losses.classification_loss(len(plan.targets[0].rule.levels), functions)
    elif asked.is_deviance:
        return log_link_targets(plan, losses.TweedieDeviance)
    elif asked.loss == "quantile":
        loss = losses.QuantileLoss.fit(values, functions, bounds=bounds, quantile=asked.quantile)
    else:
        kind = losses.AbsoluteError if asked.loss == "absolute" else losses.SquaredError
        loss = kind.fit(values, functions, bounds=bounds)
    return Targets(loss, loss.encode(values), _single(plan.objective.weights))


def log_link_targets(plan: Plan, kind: type[losses.TweedieDeviance]) -> Targets:
    objective, rates, unit = plan.objective, _values(plan), 1.0
    power, weights = objective.options.tweedie_power or 1, objective.weights
    if objective.exposure:
        # In this unit the weights still have a mean of 1, so errors need no other factor.
        sizes = objective.exposure.values ** (2 - power)
        mean = float(weighted_mean(sizes, weights))
        unit, weights = (
            mean ** (1 / (2 - power)),
            sizes / mean * (1 if weights is None else weights),
        )
        rates = rates * (unit / objective.exposure.values)[:, None]
    means = weighted_mean(rates, weights)
    loss = kind.for_means(means, power=power, unit_exposure=unit, bounds=objective.bounds)
    return Targets(loss, loss.encode(rates), _single(weights))


def _values(plan: Plan) -> Doubles:
    return np.column_stack([column.values for column in plan.targets])


def _single(weights: Doubles | None) -> Floats | None:
    return None if weights is None else weights.astype(np.float32)
