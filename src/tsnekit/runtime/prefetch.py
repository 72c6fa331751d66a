"""Asks for memory before a kernel needs it. numba's cache does not notice edits to this file."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from tsnekit.runtime.simd import Emitter, emits, intrinsic

_INT, _POINTER = ir.IntType(32), ir.IntType(8).as_pointer()


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to load the cache line of `array.flat[at]`. Nothing is read, so any place will do."""

    def emit(e: Emitter) -> None:
        b, data = e.builder, e.context.make_array(array)(e.context, e.builder, e.values[0]).data
        signature = ir.FunctionType(ir.VoidType(), [_POINTER, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(b.module, signature, "llvm.prefetch.p0")
        to_read, into_all_caches, of_data = _INT(0), _INT(3), _INT(1)
        b.call(function, [b.bitcast(b.gep(data, [e.index(1)]), _POINTER), to_read, into_all_caches, of_data])

    return emits(types.none, (array, at), emit)
