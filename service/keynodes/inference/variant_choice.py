"""Which variant answers a request."""

import difflib
from collections.abc import Sequence

from keynodes.errors import InputError
from keynodes.results.description import ModelDescription, VariantDescription
from keynodes.tables import Match
from keynodes.tables.names import fold, listed, quote

_MOST_NAMED = 20
_FEW_ROWS, _LUCK = 200, 5


def candidates(description: ModelDescription, asked: str | None) -> list[VariantDescription]:
    """The variants that may answer, most accurate first. Among equals, the one listed first.

    The default leads, since training judged which leads in error are more than luck.
    """
    variants = {variant.name: variant for variant in description.variants}
    if asked in variants:
        return [variants[asked]]
    if asked not in (None, "auto"):
        raise InputError(
            f"There is no variant {quote(asked)}. The variants are {listed(list(variants), 30)}."
        )
    bar = variants.get("key", variants["full"]).error
    usual = "full", description.default_variant
    allowed = [one for one in variants.values() if asked or one.name in usual or one.error <= bar]
    # On a few rows, the best of many rounds is mostly the luckiest.
    luck = 1 + _LUCK / description.rows if description.rows < _FEW_ROWS else 1
    width = len(variants["full"].inputs)
    ranked = sorted(allowed, key=lambda one: one.error * (luck if len(one.inputs) < width else 1))
    return sorted(ranked, key=lambda one: one.name != description.default_variant)


def choose(description: ModelDescription, match: Match, asked: str | None) -> str:
    allowed = candidates(description, asked)
    for variant in allowed:
        if match.present.issuperset(variant.inputs):
            return variant.name
    raise lacking_error(description, match, allowed)


def lacking_error(
    description: ModelDescription, match: Match, allowed: Sequence[VariantDescription]
) -> InputError:
    nearest = min(allowed, key=lambda variant: len(set(variant.inputs) - match.present))
    lacking = [name for name in nearest.inputs if name not in match.present]
    message = (
        f"The request lacks {listed(lacking, _MOST_NAMED)}, "
        f"which the variant {quote(nearest.name)} needs."
    )
    if strangers := [str(name) for name in match.unknown]:
        message += f" The model has no column {listed(strangers)}."
        spellings = {fold(name): name for name in lacking[:_MOST_NAMED]}
        for stranger in strangers[:5]:
            for near in difflib.get_close_matches(fold(stranger[:100]), spellings, 1):
                message += f" Is {quote(stranger)} meant as {quote(spellings[near])}?"
    able = [v.name for v in candidates(description, "auto") if match.present.issuperset(v.inputs)]
    if able:
        return InputError(
            f"{message} The columns sent allow {listed(able, _MOST_NAMED)}: "
            "name one as `variant`, or ask for `auto`."
        )
    smallest = min(description.variants, key=lambda variant: len(variant.inputs))
    return InputError(
        f"{message} No variant can answer from the columns sent; the smallest, "
        f"{quote(smallest.name)}, needs {listed(smallest.inputs, _MOST_NAMED)}."
    )
