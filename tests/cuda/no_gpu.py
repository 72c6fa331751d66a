"""A pytest plugin that runs the GPU's code without a GPU.

With NUMBA_ENABLE_CUDASIM=1, kernels run in numba's simulator, which checks every index but is slow.
Otherwise the same kernels are compiled for the processor, with the types that they would have on a GPU,
and `launched` gathers those types.
"""

import sys
from functools import cache
from types import FunctionType

import numba
import numpy as np
from cupy_stand_in import cupy, unwrap
from numba import cuda
from numba.extending import register_jitable

launched = set()


@register_jitable
def all_items(count):
    return range(count)


@register_jitable
def add_in_turn(sums, place, amount):
    sums[place] += amount


@cache
def for_the_processor(function):
    names = function.__globals__ | {"items": all_items, "add_at": add_in_turn}
    return numba.njit(FunctionType(function.__code__, names), error_model="numpy", fastmath={"contract"})


class Kernel:
    def __init__(self, function):
        self.function = function

    def __getitem__(self, launch):
        return self.run

    def run(self, *arguments):
        arguments = unwrap(arguments)
        if numba.config.ENABLE_CUDASIM:
            cuda_jit(self.function)[2, 3](*arguments)  # few threads, so each takes several items
        else:
            launched.add((self.function, tuple(map(numba.typeof, arguments))))
            for_the_processor(self.function)(*arguments)


cuda_jit = cuda.jit
cuda.jit = lambda device=False, **options: cuda_jit(device=True) if device else Kernel
sys.modules["cupy"] = cupy
np.seterr(all="ignore")
