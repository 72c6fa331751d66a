"""Explicit SIMD for kernels, as portable LLVM vectors.

A `Vectors` value is a small float32 matrix held in registers: one vector for each of its rows. Operators work
on it as on a numpy array. A number stands for every entry, and a tuple for a column, so `offset = here -
others` is the same line in any number of dimensions. Functions that need a row count take it from the length
of a tuple (`axes`), which numba knows when it compiles.

Like numba's own indexing, loads and stores check their bounds only under NUMBA_BOUNDSCHECK=1. numba's cache
does not notice edits to this file: delete `__pycache__` after one.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 8

# numba supplies an intrinsic's first argument, which a type checker cannot know.
intrinsic: Any = extending.intrinsic

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


def aligned_empty(shape: tuple[int, ...]) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


class Vectors(types.Type):
    def __init__(self, rows: int, width: int) -> None:
        self.rows, self.width = rows, width
        super().__init__(f"Vectors({rows}x{width})")


@register_model(Vectors)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vectors) -> None:
        super().__init__(manager, kind, ir.ArrayType(ir.VectorType(_FLOAT, kind.width), kind.rows))


class Emitter:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.kinds, self.result = signature.args, signature.return_type

    def vectors(self, argument: int, like: Vectors | None = None) -> list[Any]:
        """An argument's rows, broadcast to the shape of `like`."""
        kind, value = self.kinds[argument], self.values[argument]
        like = like or kind
        if isinstance(kind, Vectors):
            rows = cgutils.unpack_tuple(self.builder, value, kind.rows)
        elif isinstance(kind, types.BaseTuple):
            items = cgutils.unpack_tuple(self.builder, value)
            rows = [self.repeat(item, of, like.width) for item, of in zip(items, kind, strict=True)]
        else:
            rows = [self.repeat(value, kind, like.width)]
        return rows * (like.rows // len(rows))

    def repeat(self, value: Any, kind: Any, width: int) -> Any:
        number = self.context.cast(self.builder, value, kind, types.float32)
        first = self.builder.insert_element(ir.VectorType(_FLOAT, width)(None), number, _INT(0))
        return self.shuffle(first, first, [0] * width)

    def shuffle(self, a: Any, b: Any, lanes: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(_INT, len(lanes))(list(lanes)))

    def index(self, argument: int) -> Any:
        return self.context.cast(self.builder, self.values[argument], self.kinds[argument], types.intp)

    def address(self, argument: int, offset: Any, pointee: Any) -> Any:
        array = self.context.make_array(self.kinds[argument])(
            self.context, self.builder, self.values[argument]
        )
        if self.context.enable_boundscheck:
            # Every array here has entries of 32 bits, and a double stands for two of them.
            count = 2 if isinstance(pointee, ir.DoubleType) else getattr(pointee, "count", 1)
            for entry in offset, self.builder.add(offset, offset.type(count - 1)):
                cgutils.do_boundscheck(self.context, self.builder, entry, array.nitems)
        return self.builder.bitcast(self.builder.gep(array.data, [offset]), pointee.as_pointer())

    def row_address(self, row: int, stride: Any, pointee: Any) -> Any:
        """In the first argument, `row` strides after the place that the second one gives."""
        return self.address(
            0, self.builder.add(self.index(1), self.builder.mul(stride, stride.type(row))), pointee
        )

    def write(self, rows: Sequence[Any], stride: Any) -> None:
        for row, vector in enumerate(rows):
            self.builder.store(vector, self.row_address(row, stride, vector.type), align=4)

    def call(self, name: str, vector: Any) -> Any:
        signature = ir.FunctionType(vector.type, [vector.type])
        name = f"llvm.{name}.v{vector.type.count}f32"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, signature, name), [vector]
        )

    def pack(self, rows: Sequence[Any]) -> Any:
        return cgutils.pack_array(self.builder, rows)

    def select(self, comparison: str, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(comparison, a, b), a, b)

    def reduce(self, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
        while (half := vector.type.count // 2) >= 1:
            low, high = (self.shuffle(vector, vector, range(at, at + half)) for at in (0, half))
            vector = combine(low, high)
        return self.builder.extract_element(vector, _INT(0))

    def polynomial(self, x: Any, coefficients: Sequence[float]) -> Any:
        value = _constant(x, coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            value = self.builder.fadd(self.builder.fmul(value, x), _constant(x, coefficient))
        return value

    def exp(self, x: Any) -> Any:
        """2^whole × e^rest, to six digits. Results under e^-80 are zero, since subnormals are slow."""
        b, integers = self.builder, ir.VectorType(_INT, x.type.count)
        vanishes = b.fcmp_ordered("<", x, _constant(x, -80))
        x = self.select(">", x, _constant(x, -80))
        whole = self.call("rint", b.fmul(x, _constant(x, 1 / math.log(2))))
        rest = b.fsub(x, b.fmul(whole, _constant(x, math.log(2))))
        series = self.polynomial(rest, [1 / math.factorial(n) for n in range(7)])
        exponent = b.shl(b.fptosi(whole, integers), integers([23] * integers.count))
        value = b.bitcast(b.add(b.bitcast(series, integers), exponent), x.type)
        return b.select(vanishes, _constant(x, 0), value)

    def log(self, x: Any) -> Any:
        """whole × log 2 + 2 artanh((m − 1) / (m + 1)), where x = 2^whole × m and m is near 1."""
        b, integers = self.builder, ir.VectorType(_INT, x.type.count)
        bits, shift = b.bitcast(x, integers), integers([23] * integers.count)
        whole = b.ashr(b.sub(bits, b.bitcast(_constant(x, math.sqrt(0.5)), integers)), shift)
        m = b.bitcast(b.sub(bits, b.shl(whole, shift)), x.type)
        t = b.fdiv(b.fsub(m, _constant(x, 1)), b.fadd(m, _constant(x, 1)))
        series = b.fmul(t, self.polynomial(b.fmul(t, t), [2, 2 / 3, 2 / 5, 2 / 7]))
        return b.fadd(b.fmul(b.sitofp(whole, x.type), _constant(x, math.log(2))), series)

    def power(self, x: Any, exponent: Any) -> Any:
        """x^exponent for positive x. The exponents of one and two degrees of freedom have short ways."""
        b = self.builder
        first, result = b.extract_element(exponent, _INT(0)), cgutils.alloca_once_value(b, x)
        with (
            b.if_then(b.fcmp_ordered("!=", first, _FLOAT(1))),
            b.if_else(b.fcmp_ordered("==", first, _FLOAT(1.5))) as (three_halves, general),
        ):
            with three_halves:
                b.store(b.fmul(x, self.call("sqrt", x)), result)
            with general:
                b.store(self.exp(b.fmul(exponent, self.log(x))), result)
        return b.load(result)


def _constant(like: Any, value: float) -> Any:
    return like.type([float(value)] * like.type.count)


def emits(result: Any, kinds: Sequence[Any], emit: Callable[[Emitter], Any]) -> tuple[Any, Any]:
    return result(*kinds), lambda *call: emit(Emitter(*call))


def _broadcast(*kinds: Any) -> Vectors | None:
    widths = {kind.width for kind in kinds if isinstance(kind, Vectors)}
    rows = [kind.rows if isinstance(kind, Vectors) else getattr(kind, "count", 1) for kind in kinds]
    return Vectors(max(rows), *widths) if len(widths) == 1 else None


def _elementwise(functions: Sequence[Any], emit: Callable[..., Any], unary: bool = False) -> None:
    def lower(*call: Any) -> Any:
        e = Emitter(*call)
        operands = [e.vectors(argument, e.result) for argument in range(len(e.kinds))]
        return e.pack([emit(e, *row) for row in zip(*operands, strict=True)])

    plain = (types.Number, types.BaseTuple)
    pairs = [
        (Vectors, Vectors),
        *((Vectors, other) for other in plain),
        *((other, Vectors) for other in plain),
    ]
    typer = (lambda a: _broadcast(a)) if unary else (lambda a, b: _broadcast(a, b))
    for function in functions:
        type_callable(function)(lambda context: typer)
        for signature in [(Vectors,)] if unary else pairs:
            lower_builtin(function, *signature)(lower)


def lesser(a: Any, b: Any) -> Any:
    """The elementwise minimum; for kernels only."""


def greater(a: Any, b: Any) -> Any:
    """The elementwise maximum; for kernels only."""


_elementwise([operator.add, operator.iadd], lambda e, a, b: e.builder.fadd(a, b))
_elementwise([operator.sub, operator.isub], lambda e, a, b: e.builder.fsub(a, b))
_elementwise([operator.mul, operator.imul], lambda e, a, b: e.builder.fmul(a, b))
_elementwise([operator.truediv], lambda e, a, b: e.builder.fdiv(a, b))
_elementwise([operator.pow], Emitter.power)
_elementwise([lesser], lambda e, a, b: e.select("<", a, b))
_elementwise([greater], lambda e, a, b: e.select(">", a, b))
_elementwise([abs], lambda e, a: e.call("fabs", a), unary=True)
_elementwise([math.exp], Emitter.exp, unary=True)
_elementwise([math.log], Emitter.log, unary=True)


@intrinsic(prefer_literal=True)
def zeros(_: Any, rows: Any, width: Any) -> Any:
    """Zeros in as many rows as the tuple `rows` has items, or in that many if it is a constant."""
    result = Vectors(getattr(rows, "literal_value", None) or len(rows), width.literal_value)
    return emits(result, (rows, width), lambda e: e.context.get_value_type(result)(None))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, width: Any) -> Any:
    """`array.flat[at : at + width]`, from a contiguous float32 array."""
    vector = ir.VectorType(_FLOAT, width.literal_value)
    return emits(
        Vectors(1, vector.count),
        (array, at, width),
        lambda e: e.pack([e.builder.load(e.address(0, e.index(1), vector), align=4)]),
    )


@intrinsic(prefer_literal=True)
def load_rows(_: Any, array: Any, at: Any, stride: Any, rows: Any, width: Any) -> Any:
    """One `load` for each item of `rows`, `stride` apart."""
    vector = ir.VectorType(_FLOAT, width.literal_value)

    def emit(e: Emitter) -> Any:
        return e.pack(
            [e.builder.load(e.row_address(row, e.index(2), vector), align=4) for row in range(len(rows))]
        )

    return emits(Vectors(len(rows), vector.count), (array, at, stride, rows, width), emit)


@intrinsic
def store(_: Any, array: Any, at: Any, vectors: Any) -> Any:
    """Write the rows one after another, from `array.flat[at]`."""
    return emits(
        types.none, (array, at, vectors), lambda e: e.write(e.vectors(2), e.index(1).type(vectors.width))
    )


@intrinsic
def store_rows(_: Any, array: Any, at: Any, stride: Any, vectors: Any) -> Any:
    """Write the rows `stride` apart."""
    return emits(types.none, (array, at, stride, vectors), lambda e: e.write(e.vectors(3), e.index(2)))


@intrinsic
def entries(_: Any, vectors: Any) -> Any:
    """A single row as a tuple, which in turn acts as a column."""

    def emit(e: Emitter) -> Any:
        return e.pack(
            [e.builder.extract_element(e.vectors(0)[0], _INT(lane)) for lane in range(vectors.width)]
        )

    return emits(types.UniTuple(types.float32, vectors.width), (vectors,), emit)


@intrinsic
def point(_: Any, points: Any, row: Any, axes: Any) -> Any:
    """`points[row]` as a tuple."""

    def emit(e: Emitter) -> Any:
        row, coordinates = e.index(1), ir.ArrayType(_FLOAT, len(axes))
        return e.builder.load(e.address(0, e.builder.mul(row, row.type(len(axes))), coordinates), align=4)

    return emits(types.UniTuple(types.float32, len(axes)), (points, row, axes), emit)


@intrinsic
def set_point(_: Any, points: Any, row: Any, values: Any) -> Any:
    """`points[row] = values`, from a tuple of float32."""

    def emit(e: Emitter) -> None:
        row, coordinates = e.index(1), e.values[2]
        e.builder.store(
            coordinates, e.address(0, e.builder.mul(row, row.type(len(values))), coordinates.type), align=4
        )

    return emits(types.none, (points, row, values), emit) if values.dtype == types.float32 else None


@intrinsic
def gather(_: Any, points: Any, indices: Any, at: Any, axes: Any) -> Any:
    """`points[indices[at : at + WIDTH]].T`, for non-negative 32-bit indices."""
    dimensions = len(axes)

    def emit(e: Emitter) -> Any:
        b, at = e.builder, e.index(2)
        rows = [b.load(e.address(1, b.add(at, at.type(lane)), _INT)) for lane in range(WIDTH)]
        starts = [b.mul(b.zext(row, at.type), at.type(dimensions)) for row in rows]

        def collect(lanes: Sequence[int], axis: int, item: Any) -> Any:
            vector = ir.VectorType(item, len(lanes))(None)
            for place, lane in enumerate(lanes):
                value = b.load(e.address(0, b.add(starts[lane], at.type(axis)), item), align=4)
                vector = b.insert_element(vector, value, _INT(place))
            return b.bitcast(vector, ir.VectorType(_FLOAT, WIDTH))

        result = []
        for axis in range(0, dimensions - 1, 2):
            # Two coordinates come in one 64-bit load; in this order, parting them crosses no 128-bit lane.
            a, c = (collect(lanes, axis, ir.DoubleType()) for lanes in ((0, 1, 4, 5), (2, 3, 6, 7)))
            result += [e.shuffle(a, c, [odd + i for i in (0, 2, 8, 10, 4, 6, 12, 14)]) for odd in (0, 1)]
        if dimensions % 2:
            result.append(collect(range(WIDTH), dimensions - 1, _FLOAT))
        return e.pack(result)

    return emits(Vectors(dimensions, WIDTH), (points, indices, at, axes), emit)


@intrinsic
def add_squared_gaps(_: Any, total: Any, a: Any, b: Any) -> Any:
    """`total + (a - b)²`, finishing each row before the next, which needs half the registers."""

    def emit(e: Emitter) -> Any:
        rows = zip(e.vectors(0), e.vectors(1, total), e.vectors(2, total), strict=True)
        return e.pack(
            [e.builder.fadd(t, e.builder.fmul(gap := e.builder.fsub(x, y), gap)) for t, x, y in rows]
        )

    return emits(total, (total, a, b), emit)


@intrinsic
def fold(_: Any, vectors: Any) -> Any:
    """The sum of the rows."""

    def emit(e: Emitter) -> Any:
        total, *rest = e.vectors(0)
        for row in rest:
            total = e.builder.fadd(total, row)
        return e.pack([total])

    return emits(Vectors(1, vectors.width), (vectors,), emit)


def _row_reduction(combine: Callable[..., Any]) -> Any:
    def define(_: Any, vectors: Any) -> Any:
        def emit(e: Emitter) -> Any:
            return e.pack([e.reduce(row, lambda a, b: combine(e, a, b)) for row in e.vectors(0)])

        return emits(types.UniTuple(types.float32, vectors.rows), (vectors,), emit)

    return intrinsic(define)


# Each gives a tuple with one number for each row.
sums = _row_reduction(lambda e, a, b: e.builder.fadd(a, b))
minima = _row_reduction(lambda e, a, b: e.select("<", a, b))
maxima = _row_reduction(lambda e, a, b: e.select(">", a, b))


@intrinsic
def below(_: Any, vectors: Any, limit: Any) -> Any:
    """The entries under `limit`, as the bits of an integer, row after row."""

    def emit(e: Emitter) -> Any:
        b, word = e.builder, ir.IntType(64)
        mask = word(0)
        for row, (values, limits) in enumerate(zip(e.vectors(0), e.vectors(1, vectors), strict=True)):
            bits = b.bitcast(b.fcmp_ordered("<", values, limits), ir.IntType(vectors.width))
            mask = b.or_(mask, b.shl(b.zext(bits, word), word(row * vectors.width)))
        return mask

    return emits(types.int64, (vectors, limit), emit)


@intrinsic
def count_bits(_: Any, mask: Any) -> Any:
    return emits(mask, (mask,), lambda e: e.builder.ctpop(e.values[0]))


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a mask that is not zero."""
    return emits(types.uint64, (mask,), lambda e: e.builder.cttz(e.values[0], cgutils.true_bit))


@intrinsic
def highest_bit(_: Any, mask: Any) -> Any:
    """The position of the highest set bit of a 64-bit mask that is not zero."""

    def emit(e: Emitter) -> Any:
        return e.builder.sub(e.values[0].type(63), e.builder.ctlz(e.values[0], cgutils.true_bit))

    return emits(types.int64, (mask,), emit)
