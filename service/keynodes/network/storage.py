"""Networks as named arrays, for model files and checkpoints."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keynodes.encoding.encoder import Encoder
from keynodes.network.network import Network
from keynodes.transfer import TRANSFER_FUNCTIONS

Arrays = dict[str, NDArray[Any]]
_FIELDS = ("links", "functions", "outgoing", "direct_links", "trend")


def to_arrays(network: Network, prefix: str) -> Arrays:
    return {f"{prefix}/{name}": np.ascontiguousarray(getattr(network, name)) for name in _FIELDS}


def from_arrays(
    arrays: Mapping[str, NDArray[Any]], prefix: str, encoder: Encoder, outputs: int
) -> Network:
    """Raises ValueError unless the arrays fit together: the kernels check no bounds."""
    network = Network(encoder, *(arrays[f"{prefix}/{name}"].copy() for name in _FIELDS))
    empty, nodes = Network.empty(encoder, outputs), network.hidden_nodes
    for name in _FIELDS:
        array, like = getattr(network, name), getattr(empty, name)
        shape = like.shape if name in ("direct_links", "trend") else (*like.shape[:-1], nodes)
        if array.shape != shape or array.dtype != like.dtype:
            raise ValueError(f"{prefix}/{name} has the wrong shape or type")
    if (
        not network.is_finite
        or not np.isin(network.functions, range(len(TRANSFER_FUNCTIONS))).all()
    ):
        raise ValueError(f"{prefix} holds impossible values")
    return network
