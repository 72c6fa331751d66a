"""SIMD operations that LLVM does not find by itself: products of bytes, and packing the chosen entries.

Each has a form for AVX-512, one for AVX2 and a portable one, and all three give the same result. numba keeps
a cache for each kind of processor, and does not notice edits to this file.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from tsnekit.runtime.simd import Emitter, emits, intrinsic

PRODUCT_ROWS = 8  # with AVX-512, so many sums hide the latency of each

_BYTE, _SHORT, _INT, _FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()
# For each mask of eight bits, the places of its set bits, first.
_CHOSEN = [sorted(range(8), key=lambda place: not mask >> place & 1) for mask in range(256)]


def _has(e: Emitter, feature: str) -> bool:
    return f"+{feature}" in e.context.codegen().magic_tuple()[2].split(",")


def _call(e: Emitter, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return e.builder.call(cgutils.get_or_insert_function(e.builder.module, signature, name), arguments)


def _halves(e: Emitter, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [e.shuffle(vector, vector, range(at, at + half)) for at in (0, half)]


@intrinsic
def store_chosen(_: Any, array: Any, at: Any, vectors: Any, mask: Any) -> Any:
    """Write those of a row's sixteen entries whose bit is set, from `array.flat[at]`. The rest is spoilt."""

    def emit(e: Emitter) -> None:
        b, place, (vector,), bits = e.builder, e.index(1), e.vectors(2), e.index(3)
        if _has(e, "avx512f"):
            chosen = b.bitcast(b.trunc(bits, _SHORT), ir.VectorType(ir.IntType(1), 16))
            packed = _call(e, "llvm.x86.avx512.mask.compress.v16f32", vector.type, vector, vector, chosen)
            b.store(packed, e.address(0, place, vector.type), align=4)
        elif _has(e, "avx2"):
            entry = ir.VectorType(_BYTE, 8)
            table = ir.ArrayType(entry, 256)([entry(places) for places in _CHOSEN])
            known = b.module.globals.get("chosen") or cgutils.global_constant(b.module, "chosen", table)
            for half in _halves(e, vector):
                own = b.and_(bits, bits.type(255))
                places = b.zext(b.load(b.gep(known, [_INT(0), own])), ir.VectorType(_INT, 8))
                packed = _call(e, "llvm.x86.avx2.permps", half.type, half, places)
                b.store(packed, e.address(0, place, half.type), align=4)
                place, bits = b.add(place, b.ctpop(own)), b.lshr(bits, bits.type(8))
        else:
            for lane in range(16):
                b.store(b.extract_element(vector, _INT(lane)), e.address(0, place, _FLOAT))
                place = b.add(place, b.and_(b.lshr(bits, bits.type(lane)), bits.type(1)))

    return emits(types.none, (array, at, vectors, mask), emit)


@intrinsic
def rounded(_: Any, vectors: Any) -> Any:
    """To the nearest whole number."""
    return emits(vectors, (vectors,), lambda e: e.pack([e.call("rint", row) for row in e.vectors(0)]))


@intrinsic
def store_bytes(_: Any, words: Any, at: Any, vectors: Any) -> Any:
    """Write a row of whole numbers as bytes, four to a 32-bit word, from `words.flat[at]`."""

    def emit(e: Emitter) -> None:
        b, width = e.builder, vectors.width
        narrow = b.trunc(b.fptosi(e.vectors(2)[0], ir.VectorType(_INT, width)), ir.VectorType(_BYTE, width))
        packed = b.bitcast(narrow, ir.VectorType(_INT, width // 4))
        b.store(packed, e.address(0, e.index(1), packed.type), align=4)

    return emits(types.none, (words, at, vectors), emit)


def _add_products(e: Emitter, total: Any, unsigned: Any, signed: Any) -> Any:
    """To each 32-bit sum, the products of the four bytes in the same word of the other two."""
    b, count = e.builder, total.type.count
    if _has(e, "avx512vnni" if count == 16 else "avxvnni"):
        return _call(e, f"llvm.x86.avx512.vpdpbusd.{32 * count}", total.type, total, unsigned, signed)
    unsigned, signed = (b.bitcast(words, ir.VectorType(_BYTE, 4 * count)) for words in (unsigned, signed))
    if _has(e, "avx2"):  # two products must fit 16 bits, which is why the signed bytes have only seven
        pairs = _call(e, "llvm.x86.avx2.pmadd.ub.sw", ir.VectorType(_SHORT, 16), unsigned, signed)
        return b.add(total, _call(e, "llvm.x86.avx2.pmadd.wd", total.type, pairs, pairs.type([1] * 16)))
    shorts = ir.VectorType(_SHORT, 4 * count)
    products = b.mul(b.zext(unsigned, shorts), b.sext(signed, shorts))
    pairs = b.add(*(e.shuffle(products, products, range(odd, 4 * count, 2)) for odd in (0, 1)))
    for odd in (0, 1):
        total = b.add(total, b.sext(e.shuffle(pairs, pairs, range(odd, 2 * count, 2)), total.type))
    return total


@intrinsic
def byte_products(_: Any, tile: Any, at: Any, rows: Any, stride: Any, words: Any, out: Any) -> Any:
    """The dot products of PRODUCT_ROWS rows with sixteen points, into `out` as float32, a row after another.

    A row is `words` words of unsigned bytes, and the rows lie `stride` apart. From `tile.flat[at]` come
    sixteen sums to start from, and then word after word of all sixteen points, of bytes from −63 to 63.
    """

    def emit(e: Emitter) -> None:
        b, start, apart = e.builder, e.index(1), e.index(3)
        # AVX2 has registers for the sums of only four rows, in two halves each.
        width, together = (16, PRODUCT_ROWS) if _has(e, "avx512vnni") else (8, 4)
        vector, lanes = ir.VectorType(_INT, width), range(0, 16, width)

        def load(offset: Any, lane: int) -> Any:
            return b.load(e.address(0, b.add(offset, offset.type(lane)), vector), align=4)

        for first in range(0, PRODUCT_ROWS, together):
            some = range(first, first + together)
            sums = {
                (r, lane): cgutils.alloca_once_value(b, load(start, lane)) for r in some for lane in lanes
            }
            with cgutils.for_range(b, e.index(4)) as loop:
                here = b.add(start, b.mul(b.add(loop.index, start.type(1)), start.type(16)))
                points = {lane: load(here, lane) for lane in lanes}
                for row in some:
                    word = b.load(e.address(2, b.add(b.mul(apart, apart.type(row)), loop.index), _INT))
                    word = b.insert_element(vector(None), word, _INT(0))
                    for lane in lanes:
                        total = _add_products(
                            e, b.load(sums[row, lane]), e.shuffle(word, word, [0] * width), points[lane]
                        )
                        b.store(total, sums[row, lane])
            for (row, lane), total in sums.items():
                floats = b.sitofp(b.load(total), ir.VectorType(_FLOAT, width))
                b.store(floats, e.address(5, start.type(16 * row + lane), floats.type), align=4)

    return emits(types.none, (tile, at, rows, stride, words, out), emit)


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring `array.flat[at]` into the second-level cache."""

    def emit(e: Emitter) -> None:
        place = e.builder.bitcast(e.address(0, e.index(1), _FLOAT), _BYTE.as_pointer())
        _call(e, "llvm.prefetch.p0", ir.VoidType(), place, _INT(0), _INT(2), _INT(1))

    return emits(types.none, (array, at), emit)
