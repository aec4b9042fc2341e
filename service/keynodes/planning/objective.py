"""What a job is to minimise: its loss, and its rows' targets and weights."""

import numpy as np

from keynodes.losses import Loss, SquaredError, Targets, classification_loss
from keynodes.options.algorithm import Algorithm
from keynodes.planning.plan import Plan


def plan_targets(plan: Plan, algorithm: Algorithm) -> Targets:
    values, functions = (
        np.column_stack([one.values for one in plan.targets]),
        algorithm.output_functions,
    )
    loss: Loss
    if plan.task == "classification":
        loss = classification_loss(len(plan.targets[0].rule.levels), functions)
    else:
        loss = SquaredError.fit(values, functions)
    return Targets(loss, loss.encode(values))
