"""Counts the bits that rows share, in SIMD. numba's cache does not notice edits to this file."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from tsnekit.runtime.simd import Emitter, Vectors, emits, intrinsic

_INT = ir.IntType(32)
_WORDS, _FLOATS = ir.VectorType(_INT, 16), ir.VectorType(ir.FloatType(), 16)


@intrinsic
def shared_bits(_: Any, tiles: Any, at: Any, rows: Any, starts: Any, words: Any) -> Any:
    """How many bits each of some rows shares with each of sixteen points.

    A row is `words` 32-bit words, from each of `starts` in `rows.flat`. From `tiles.flat[at]` comes word
    after word of all sixteen points.
    """

    def emit(e: Emitter) -> Any:
        b, first = e.builder, e.index(1)
        count = cgutils.get_or_insert_function(
            b.module, ir.FunctionType(_WORDS, [_WORDS]), "llvm.ctpop.v16i32"
        )
        sums = [cgutils.alloca_once_value(b, _WORDS(None)) for _ in starts]
        with cgutils.for_range(b, e.index(4)) as loop:
            points = b.load(e.address(0, b.add(first, b.mul(loop.index, first.type(16))), _WORDS), align=4)
            for start, total in zip(cgutils.unpack_tuple(b, e.values[3]), sums, strict=True):
                word = b.load(e.address(2, b.add(start, loop.index), _INT))
                word = b.insert_element(_WORDS(None), word, _INT(0))
                shared = b.and_(points, e.shuffle(word, word, [0] * 16))
                b.store(b.add(b.load(total), b.call(count, [shared])), total)
        return e.pack([b.sitofp(b.load(total), _FLOATS) for total in sums])

    return emits(Vectors(len(starts), 16), (tiles, at, rows, starts, words), emit)
