"""A numba type for 16 floats that are worked on at once.

The passes over the groups follow indexes, which LLVM does not vectorise by itself. With 16 haplotypes side
by side, each step is one vector operation. LLVM lowers the type to whatever registers the CPU has.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

LANES = 16
HALF = LANES // 2
_BYTES = 4 * LANES
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEXES = ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = LanesType()


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: LanesType) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def rows(count: int) -> NDArray[np.float32]:
    """Zeroed [count, LANES] storage in which no row straddles two cache lines."""
    raw = np.zeros((count + 1) * LANES, np.float32)
    skip = -raw.ctypes.data % _BYTES // 4
    return raw[skip : skip + count * LANES].reshape(count, LANES)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDEXES([0] * LANES))


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [_as_vector(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True)]


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any = _VECTOR) -> Any:
    data = cgutils.create_struct_proxy(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, kind.as_pointer()), [row])


@intrinsic
def load(_typing: Any, array: Any, row: Any) -> Any:
    """Row `row` of a contiguous float32 array, taken as rows of LANES."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=4)

    return _lanes(array, row), generate


@intrinsic
def store(_typing: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _as_vector(context, builder, arguments[2], signature.args[2])
        builder.store(vector, _row_pointer(context, builder, signature, arguments), align=4)

    return types.void(array, row, value), generate


@intrinsic
def store_whole(_typing: Any, array: Any, row: Any, value: Any) -> Any:
    """Store into a contiguous uint16 array, taken as rows of LANES. Fractions are cut off."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = builder.trunc(builder.fptosi(arguments[2], _INDEXES), _SHORTS)
        builder.store(whole, _row_pointer(context, builder, signature, arguments, _SHORTS), align=2)

    return types.void(array, row, value), generate


@intrinsic
def splat(_typing: Any, value: Any) -> Any:
    """The same number in every lane."""
    return _lanes(value), lambda *call: _vectors(*call)[0]


@intrinsic
def partner(_typing: Any, value: Any) -> Any:
    """The two halves exchanged. Where lanes hold pairs of haplotypes, that is each one's other haplotype."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        order = _INDEXES([(lane + HALF) % LANES for lane in range(LANES)])
        return builder.shuffle_vector(arguments[0], arguments[0], order)

    return _lanes(value), generate


@intrinsic
def first_half(_typing: Any) -> Any:
    """1 in the first half of the lanes and 0 in the second."""
    return _lanes(), lambda *_call: _VECTOR([1.0] * HALF + [0.0] * HALF)


@intrinsic
def lane_sum(_typing: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        total, width = arguments[0], HALF
        while width:
            order = _INDEXES([(lane + width) % LANES for lane in range(LANES)])
            total, width = builder.fadd(total, builder.shuffle_vector(total, total, order)), width // 2
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float32(value), generate


@intrinsic
def if_less(_typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then if left < right else otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, then, otherwise = _vectors(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _lanes(left, right, then, otherwise), generate


def _define(operations: list[Callable[..., Any]], build: Callable[[Any, Any, Any], Any]) -> None:
    @intrinsic
    def apply(_typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return build(builder, *_vectors(context, builder, signature, arguments))

        return _lanes(left, right), generate

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants the implementation's signature
        return (lambda left, right: apply(left, right)) if _lanes in (left, right) else None

    for operation in operations:
        overload(operation)(choose)


_FUSE = ("contract",)
_define([operator.add, operator.iadd], lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define([operator.sub, operator.isub], lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define([operator.mul, operator.imul], lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define([operator.truediv], lambda builder, a, b: builder.fdiv(a, b))
