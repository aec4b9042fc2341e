"""An old network on a new encoder: other scales, knots, levels and classes, the same answers."""

from collections import defaultdict

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.encoding.encoder import Encoder
from keynodes.encoding.features import Feature, LevelFeature, NumberFeature, soft_clip
from keynodes.inference.fitted import FittedTable
from keynodes.kernels.encode import SOFT_LIMIT
from keynodes.kernels.layout import BIAS
from keynodes.losses import Loss, RegressionLoss
from keynodes.network.network import Network
from keynodes.planning import Plan
from keynodes.tables import Rule
from keynodes.tables.categories import Levels


def transplant(
    model: FittedTable, variant: str, plan: Plan, encoder: Encoder, loss: Loss
) -> Network:
    """What is new starts with no weight, and what `encoder` lacks is zeroed."""
    network = model.networks[variant]
    old, nodes = network.encoder, network.hidden_nodes
    old_rules = {rule.name: rule for rule in model.rules}
    new_rules = {column.name: column.rule for column in plan.inputs}
    sources = defaultdict(list)
    for index, feature in enumerate(old.features):
        sources[_role(feature, old_rules)].append(index)

    weights = np.hstack([network.links, network.direct_links.T]).astype(float)
    moved = np.zeros((encoder.height, weights.shape[1]))
    moved[BIAS], trend = weights[BIAS], np.zeros((len(network.trend), len(encoder.numbers)))
    for index, feature in enumerate(encoder.features):
        if not (found := sources[_role(feature, new_rules)]):
            continue
        source = found.pop(0)
        before, link = old.features[source], weights[old.layout.rows(source)]
        if isinstance(feature, NumberFeature) and isinstance(before, NumberFeature):
            link = _at_knots(link, before, old, feature, encoder)
            slopes = network.trend[:, source] / np.float64(before.deviation)
            trend[:, index] = slopes * feature.deviation
            moved[BIAS, nodes:] += slopes * (feature.mean - before.mean)
        elif isinstance(feature, LevelFeature) and isinstance(before, LevelFeature):
            rules = old_rules[feature.column], new_rules[feature.column]
            link = _at_levels(link, before, feature, *rules)
        masses = np.array(feature.masses)
        moved[BIAS] += masses @ link
        link = link - masses @ link
        if isinstance(feature, NumberFeature) and not encoder.piecewise:
            centred = feature.knots - masses @ feature.knots
            link = (masses * centred) @ link / (masses @ centred**2)
        moved[encoder.layout.rows(index)] = link

    mixing, biases = _outputs(model, plan, loss)
    arrays = (
        moved[:, :nodes],
        mixing @ network.outgoing,
        mixing @ moved[:, nodes:].T,
        mixing @ trend,
    )
    links, outgoing, direct_links, rises = (np.ascontiguousarray(a, np.float32) for a in arrays)
    network = Network(encoder, links, network.functions, outgoing, direct_links, rises)
    return network.with_biases_added(biases.astype(np.float32))


def _role(feature: Feature, rules: dict[str, Rule]) -> tuple[object, ...]:
    kinds = tuple(rules[name].kind for name in feature.columns)
    if isinstance(feature, LevelFeature):
        return feature.column, kinds
    level = feature.time_level and feature.time_level.output + 1
    return feature.column, kinds, feature.period, feature.is_derived, feature.derived_input, level


def _at_knots(
    link: Doubles, before: NumberFeature, old: Encoder, feature: NumberFeature, new: Encoder
) -> Doubles:
    z = np.array(feature.knots)
    if new.clip:
        z /= np.sqrt(np.maximum(1 - (z / SOFT_LIMIT) ** 2, 1e-12))
    z = (z * feature.deviation + feature.mean - before.mean) / before.deviation
    z = soft_clip(z) if old.clip else z
    if not old.piecewise:
        return z[:, None] * link
    places = np.interp(z, before.knots, np.arange(len(link)))
    shares: Doubles = np.maximum(1 - np.abs(places[:, None] - np.arange(len(link))), 0)
    return shares @ link


def _at_levels(
    link: Doubles, before: LevelFeature, feature: LevelFeature, old: Rule, new: Rule
) -> Doubles:
    """Levels that share an indicator take the mean of their old weights."""
    theirs = np.array(before.indicators)[[0, 1, *(_old_places(old, new) + 2)]]
    ours, means = np.array(feature.indicators), np.zeros((len(feature.masses), len(link) + 1))
    np.add.at(means, (ours[ours >= 0], theirs[ours >= 0]), 1)
    shares: Doubles = means[:, :-1] / means.sum(axis=1, keepdims=True)
    return shares @ link


def _old_places(old: Rule, new: Rule) -> Indices:
    """Each new level's index among the old ones, or -1."""
    places = map(Levels(old).find, new.levels)
    return np.array([place if place >= 0 else -1 for place in places], np.intp)


def _outputs(model: FittedTable, plan: Plan, new: Loss) -> tuple[Doubles, Doubles]:
    """The new outputs as a matrix times the old ones, plus biases."""
    old = model.loss
    if isinstance(new, RegressionLoss):
        factors, shifts = new.conversion_from(old)
        return np.diag(factors), shifts
    places = _old_places(model.target_rules[0], plan.targets[0].rule)
    # Two classes share one output: the first one's logit is zero. A new class has the mean logit.
    logits = np.eye(old.classes)[:, -old.size :]
    mixing = np.vstack([logits, logits.mean(axis=0)])[places]
    return mixing if new.size > 1 else mixing[1:] - mixing[:1], np.zeros(new.size)
