"""A numba type for `LANES` float32 values that stay in vector registers.

numba vectorises a plain loop, but stores its sum to memory on every turn of the loop around it.
With this type the sum stays in registers. LLVM lowers it to whatever vectors the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Two registers' worth, so that four rows of sums fill the pipeline without spilling.
LANES = 32 if binding.get_host_cpu_features().get("avx512f") else 16

Lanes = Any  # exists only in compiled code
_FLOATS, _INTEGERS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS([0] * LANES))


def _define(name: Any, emit: Callable[..., Any], arity: int, result: Any = _lanes) -> Any:
    """Teach numba an operation on lanes. A number among its arguments fills every lane."""
    is_operator = getattr(operator, name.__name__, None) is name

    def result_type(*kinds: Any) -> Any:
        return result if _lanes in kinds or not is_operator else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in pairs))

    typers = {
        1: lambda a: result_type(a),
        2: lambda a, b: result_type(a, b),
        4: lambda a, b, c, d: result_type(a, b, c, d),
    }
    type_callable(name)(lambda _: typers[arity])
    if is_operator:
        for kinds in (
            (_LanesType, _LanesType),
            (_LanesType, types.Number),
            (types.Number, _LanesType),
        ):
            lower_builtin(name, *kinds)(lower)
    else:
        lower_builtin(name, *[types.Any] * arity)(lower)
    return name


def _operation(emit: Callable[..., Any], result: Any = _lanes) -> Callable[..., Any]:
    def name(*_: Any) -> Any:
        raise TypeError("lanes exist only in compiled code")

    name.__name__ = name.__qualname__ = emit.__name__
    _define(name, emit, emit.__code__.co_argcount - 1, result)
    return name


def _call(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=("reassoc",) if "reduce" in name else ())


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


for _name in "add", "sub", "mul", "truediv":
    for _operator in getattr(operator, _name), getattr(operator, f"i{_name}"):
        _define(_operator, _arithmetic(f"f{_name[-3:]}"), 2)


@_operation
def fill(builder: Any, number: Any) -> Any:
    return number


@_operation
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@_operation
def if_equal(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", a, b), then, otherwise)


@_operation
def sqrt(builder: Any, a: Any) -> Any:
    return _call(builder, "sqrt", a)


@_operation
def nearest(builder: Any, a: Any) -> Any:
    return _call(builder, "rint", a)


@_operation
def power_of_two(builder: Any, whole: Any) -> Any:
    exponent = builder.add(builder.fptosi(whole, _INTEGERS), _INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * LANES)), _FLOATS)


def _total(builder: Any, a: Any) -> Any:
    return _call(builder, "vector.reduce.fadd", ir.FloatType()(-0.0), a)


total = _operation(_total, types.float32)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(
        builder.gep(array.data, [builder.mul(row, row.type(LANES))]), _FLOATS.as_pointer()
    )


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, row: Any) -> Any:
    """The `row`-th run of `LANES` values in a contiguous float32 array. Bounds are not checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_FLOATS)

    return _lanes(array, row), lower


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return types.none(array, row, _lanes), lower
