"""Fixed-width vectors for Numba, as generic LLVM code that any CPU can run.

LLVM cuts a vector of any width into the registers at hand. Operators work lane by lane, and a scalar beside a vector
stands for that value in every lane. Comparisons give masks: vectors of booleans.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any  # What kernels call a vector in their annotations.
_LANE = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


class _Call:
    """One use of an operation, while its code is being written."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def vector(self, position: int, like: VectorType) -> Any:
        """An argument as a vector, repeating it if it is a scalar."""
        value, kind = self.values[position], self.types[position]
        if isinstance(kind, VectorType):
            return value
        scalar = self.context.cast(self.builder, value, kind, like.dtype)
        first = self.builder.insert_element(self.context.get_value_type(like)(ir.Undefined), scalar, _LANE(0))
        return self.shuffle(first, first, [0] * like.lanes)

    def shuffle(self, first: Any, second: Any, lanes: Iterable[int]) -> Any:
        picks = [_LANE(lane) for lane in lanes]
        return self.builder.shuffle_vector(first, second, ir.VectorType(_LANE, len(picks))(picks))

    def address(self, vector: VectorType) -> Any:
        """Where the first two arguments, an array and an index or tuple of indices, point."""
        context, builder = self.context, self.builder
        kinds, indices = [self.types[1]], [self.values[1]]
        if isinstance(self.types[1], types.BaseTuple):
            kinds, indices = self.types[1], cgutils.unpack_tuple(builder, self.values[1])
        indices = [context.cast(builder, index, kind, types.intp) for index, kind in zip(indices, kinds, strict=True)]
        array = context.make_array(self.types[0])(context, builder, self.values[0])
        pointer = cgutils.get_item_pointer(context, builder, self.types[0], array, indices)
        return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        whole = isinstance(left.type.element, ir.IntType)
        return (self.builder.icmp_signed if whole else self.builder.fcmp_ordered)(symbol, left, right)

    def llvm(self, name: str, *values: Any) -> Any:
        """Call one of LLVM's functions from vectors of floats to another such vector."""
        shape = ir.FunctionType(values[0].type, [value.type for value in values])
        name = f"llvm.{name}.v{self.result.lanes}f{self.result.dtype.bitwidth}"
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, shape, name), values)

    def choose(self, symbol: str, left: Any, right: Any) -> Any:
        return self.builder.select(self.compare(symbol, left, right), left, right)

    def reduce(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Fold the first argument in halves: a fixed order, so that rounding is the same on every CPU."""
        value, lanes = self.values[0], self.types[0].lanes
        while lanes := lanes // 2:
            halves = (self.shuffle(value, value, range(start, start + lanes)) for start in (0, lanes))
            value = combine(*halves)
        return self.builder.extract_element(value, _LANE(0))


def _operation(typing: Callable[..., Any]) -> Callable[..., Any]:
    """Declare an operation: a function from its arguments' types to what `_gives` returns."""
    declared: Callable[..., Any] = intrinsic(prefer_literal=True)(typing)
    return declared


def _gives(signature: Any, write: Callable[[_Call], Any]) -> Any:
    return signature, lambda *state: write(_Call(*state))


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


@_operation
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` values that start at `array[index]`. `lanes` must be a constant."""
    vector = VectorType(array.dtype, lanes.literal_value)
    return _gives(vector(array, index, lanes), lambda call: call.builder.load(call.address(vector), align=1))


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector over the values that start at `array[index]`."""

    def write(call: _Call) -> None:
        call.builder.store(call.values[2], call.address(vector), align=1)

    return _gives(types.void(array, index, vector), write) if vector.dtype == array.dtype else None


@_operation
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """One value in each of `lanes` lanes."""
    vector = VectorType(types.unliteral(value), lanes.literal_value)
    return _gives(vector(value, lanes), lambda call: call.vector(0, vector))


@_operation
def lanes_within(_: Any, array: Any, size: Any, most: Any) -> Any:
    """How many of the array's values fit in `size` bytes, up to `most`, as a constant."""
    lanes = min(8 * size.literal_value // array.dtype.bitwidth, most.literal_value)
    return _gives(types.literal(lanes)(array, size, most), lambda call: call.context.get_constant(types.intp, lanes))


@_operation
def append(_: Any, vector: Any, part: Any) -> Any:
    """Put `part` in the last lanes, and move the others down to make room."""

    def write(call: _Call) -> Any:
        padded = call.shuffle(call.values[1], call.values[1], (lane % part.lanes for lane in range(vector.lanes)))
        return call.shuffle(call.values[0], padded, range(part.lanes, part.lanes + vector.lanes))

    return _gives(vector(vector, part), write)


@_operation
def where(_: Any, mask: Any, yes: Any, no: Any) -> Any:
    """`yes` in the lanes of the mask and `no` in the others."""
    vector = _first_vector(yes, no) or VectorType(yes, mask.lanes)
    return _gives(
        vector(mask, yes, no),
        lambda call: call.builder.select(call.values[0], call.vector(1, vector), call.vector(2, vector)),
    )


@_operation
def minimum(_: Any, vector: Any, other: Any) -> Any:
    """The smaller of each pair, or `other` where either is NaN."""
    return _gives(vector(vector, other), lambda call: call.choose("<", call.values[0], call.vector(1, vector)))


@_operation
def maximum(_: Any, vector: Any, other: Any) -> Any:
    """The larger of each pair, or `other` where either is NaN."""
    return _gives(vector(vector, other), lambda call: call.choose(">", call.values[0], call.vector(1, vector)))


@_operation
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the CPU has it."""
    vector = _first_vector(a, b, c)
    return _gives(vector(a, b, c), lambda call: call.llvm("fmuladd", *(call.vector(at, vector) for at in range(3))))


@_operation
def square_root(_: Any, vector: Any) -> Any:
    return _gives(vector(vector), lambda call: call.llvm("sqrt", call.values[0]))


@_operation
def widen(_: Any, vector: Any) -> Any:
    """The same values as float64."""
    wide = VectorType(types.float64, vector.lanes)
    return _gives(wide(vector), lambda call: call.builder.fpext(call.values[0], call.context.get_value_type(wide)))


@_operation
def split_exponent(_: Any, vector: Any) -> Any:
    """For x between -100 and 0, the pair (2 ** n, x - n), where n is the whole number nearest to x."""
    fraction_bits, bias = (23, 127) if vector.dtype == types.float32 else (52, 1023)

    def write(call: _Call) -> Any:
        builder, x = call.builder, call.values[0]
        integers = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.lanes)
        # Adding so large a number rounds the fraction away and leaves n + bias in the lowest bits.
        rounder = x.type([x.type.element(2.0**fraction_bits + bias)] * vector.lanes)
        rounded = builder.fadd(x, rounder)
        power = builder.shl(builder.bitcast(rounded, integers), integers([fraction_bits] * vector.lanes))
        parts = builder.bitcast(power, x.type), builder.fsub(x, builder.fsub(rounded, rounder))
        return call.context.make_tuple(builder, call.result, parts)

    return _gives(types.UniTuple(vector, 2)(vector), write)


@_operation
def shift_up(_: Any, vector: Any) -> Any:
    """Move each lane up by one, and put 0 in the first."""
    lanes = range(vector.lanes - 1, 2 * vector.lanes - 1)
    return _gives(vector(vector), lambda call: call.shuffle(call.values[0].type(None), call.values[0], lanes))


@_operation
def last(_: Any, vector: Any) -> Any:
    """The last lane."""
    lane = _LANE(vector.lanes - 1)
    return _gives(vector.dtype(vector), lambda call: call.builder.extract_element(call.values[0], lane))


@_operation
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _gives(vector.dtype(vector), lambda call: call.reduce(call.builder.fadd))


@_operation
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""
    return _gives(vector.dtype(vector), lambda call: call.reduce(lambda low, high: call.choose(">", low, high)))


@_operation
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer whose lowest bit is the first lane."""

    def write(call: _Call) -> Any:
        return call.builder.zext(call.builder.bitcast(call.values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return _gives(types.int64(mask), write)


@_operation
def lowest_bit(_: Any, value: Any) -> Any:
    """The position of an integer's lowest set bit, or 64 for 0."""
    return _gives(types.int64(types.int64), lambda call: call.builder.cttz(call.values[0], cgutils.false_bit))


@_operation
def count_bits(_: Any, value: Any) -> Any:
    """How many of an integer's bits are set."""
    return _gives(types.int64(types.int64), lambda call: call.builder.ctpop(call.values[0]))


def _define_operator(function: Any, instruction: str) -> None:
    """Give vectors an operator, which is either an IRBuilder method or a comparison's symbol."""
    compares = not instruction.isidentifier()

    def result(left: Any, right: Any) -> Any:
        vector = _first_vector(left, right)
        return VectorType(types.boolean, vector.lanes) if vector and compares else vector

    def write(*state: Any) -> Any:
        call = _Call(*state)
        left, right = (call.vector(position, _first_vector(*call.types)) for position in range(2))
        return call.compare(instruction, left, right) if compares else getattr(call.builder, instruction)(left, right)

    type_callable(function)(lambda _: result)
    for operands in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *operands)(write)


for _function, _instruction in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.gt: ">",
}.items():
    _define_operator(_function, _instruction)
