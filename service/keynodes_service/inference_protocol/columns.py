"""Tensors become the same cells that `/predict` reads."""

from contextlib import suppress

import numpy as np

from keynodes.errors import InputError
from keynodes.inference.variant_choice import candidates
from keynodes.limits import Limits
from keynodes.results.description import ModelDescription, VariantDescription
from keynodes.tables import Cells
from keynodes.tables.formats.json import from_columns
from keynodes.tables.names import check_width, fold, listed, quote
from keynodes.tables.options import NO_OPTIONS
from keynodes_service.inference_protocol.tensors import Tensor, Values
from keynodes_service.models.loaded import Loaded
from keynodes_service.models.store import is_numbered


def to_cells(
    tensors: list[Tensor], loaded: Loaded, reference: str, variant: str | None, limits: Limits
) -> tuple[Cells, str | None]:
    """The cells, and the variant to ask: a single matrix fixes it."""
    if _is_matrix(tensors, loaded):
        variant = variant or "full"
        tensors = _split(tensors[0], loaded, reference, variant)
    check_width(len(tensors), limits)
    columns = {}
    for tensor in tensors:
        name, _, shape, _ = tensor
        if len(shape) == 2 and shape[1] != 1:
            raise InputError(f"Input {quote(name)} is one column, so its shape cannot be {shape}.")
        if name in columns:
            raise InputError(f"There are two inputs named {quote(name)}.")
        columns[name] = _for_the_reader(tensor, loaded)
    return from_columns(columns, NO_OPTIONS, limits), variant


def tensor_names(about: ModelDescription, variant: VariantDescription) -> list[str]:
    """The variant's columns, in the order of a matrix."""
    return [*variant.inputs, about.exposure.name] if about.exposure else variant.inputs


def _for_the_reader(tensor: Tensor, loaded: Loaded) -> Values:
    name, datatype, _, values = tensor
    if datatype == "FP32" and loaded.fractional_levels and fold(name) in loaded.fractional_levels:
        # The FP32 nearest to 0.1 matches the level 0.1 only if the reader sees that it is FP32.
        if isinstance(values, list) and set(map(type, values)) <= {float, int, type(None)}:
            with suppress(OverflowError), np.errstate(over="ignore"):
                return np.array(values, np.float32)
        return values
    if len(values) == 1 and isinstance(values, np.ndarray):
        return [values.item()]  # One row of plain values is read without NumPy.
    return values


def _is_matrix(tensors: list[Tensor], loaded: Loaded) -> bool:
    name, _, shape, _ = tensors[0]
    if len(tensors) > 1 or len(shape) == 1:
        return False
    known = (fold(one.name) for one in loaded.model.description.request_columns)
    return shape[1] != 1 or fold(name) not in known


def _split(matrix: Tensor, loaded: Loaded, reference: str, variant: str) -> list[Tensor]:
    """Columns by position, which only a version that cannot change may be trusted to keep."""
    about = loaded.model.description
    if not is_numbered(reference) or variant == "auto":
        raise InputError(
            "A single [rows, columns] tensor is taken only for a numbered version and a fixed "
            "variant, since another may order its columns differently. Use /v2/models/"
            f"{loaded.version.name}/versions/{loaded.version.version}/infer, "
            "or send one tensor for each column, by its name."
        )
    names = tensor_names(about, candidates(about, variant)[0])
    if matrix.shape[1] != len(names):
        raise InputError(
            f"Input {quote(matrix.name)} has {matrix.shape[1]:,} columns, and the variant "
            f"{quote(variant)} takes {len(names):,}: {listed(names, 20)}."
        )
    if matrix.datatype != "BYTES":
        for one in about.inputs:
            if one.levels and type(one.levels[0]) is str and one.name in names:
                raise InputError(
                    f"The column {quote(one.name)} holds words, which a {matrix.datatype} tensor "
                    "cannot. Send one tensor for each column, by its name."
                )
    return [
        Tensor(name, matrix.datatype, matrix.shape[:1], matrix.values[index :: len(names)])
        for index, name in enumerate(names)
    ]
