"""Stands in for CuPy where there is no GPU: numpy inside, and as strict as CuPy about what may meet what.

An array here cannot become a numpy array by accident, nor be mixed with one. `fetched` lists what came back.
"""

import contextlib
import operator
from types import ModuleType, SimpleNamespace

import numpy as np

fetched = []

_TAKE_HOST_DATA = {"array", "asarray"}
_NOT_IN_CUPY = {"vecdot"}


def unwrap(value, host_allowed=False):
    if isinstance(value, ndarray):
        return value.values
    if isinstance(value, list | tuple):
        return type(value)(unwrap(item, host_allowed) for item in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value


def wrap(value):
    if isinstance(value, list | tuple):
        return type(value)(map(wrap, value))
    return ndarray(value) if isinstance(value, np.ndarray | np.generic) else value


def on_gpu(function):
    name = function.__name__
    if name in _NOT_IN_CUPY:
        raise AttributeError(f"cupy has no {name}")

    def call(*arguments, **options):
        if name in _TAKE_HOST_DATA and not isinstance(arguments[0], ndarray):
            arguments = (ndarray(np.array(arguments[0])), *arguments[1:])
        with np.errstate(all="ignore"):
            return wrap(
                function(*unwrap(arguments), **{key: unwrap(value) for key, value in options.items()})
            )

    return call


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return on_gpu(ufunc)(*inputs, **options) if method == "__call__" else NotImplemented

    def __array_function__(self, function, types, arguments, options):
        return on_gpu(function)(*arguments, **options)

    def __dlpack_device__(self):
        return 2, 0

    def __getattr__(self, name):
        if name.startswith("_") or name == "values":
            raise AttributeError(name)
        value = getattr(self.values, name)
        return on_gpu(value) if callable(value) else wrap(value)

    def __getitem__(self, key):
        return wrap(self.values[unwrap(key, host_allowed=True)])

    def __setitem__(self, key, value):
        self.values[unwrap(key, host_allowed=True)] = unwrap(value)

    def __len__(self):
        return len(self.values)

    def __bool__(self):
        return bool(self.values)

    def __int__(self):
        return operator.index(self.values)

    def __float__(self):
        return float(self.values)

    def get(self):
        fetched.append(self.values.shape)
        return self.values.copy()

    def set(self, values):
        assert values.dtype == self.dtype and values.shape == self.shape and values.flags.c_contiguous
        self.values[...] = values


class _Library(ModuleType):
    def __init__(self, name, source):
        super().__init__(name)
        self._source = source

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return on_gpu(getattr(self._source, name))


cupy = _Library("cupy", np)
cupy.ndarray, cupy.fft, cupy.from_dlpack = ndarray, _Library("cupy.fft", np.fft), lambda array: array
cupy.get_default_memory_pool = lambda: SimpleNamespace(free_bytes=lambda: 0)
cupy.cuda = SimpleNamespace(
    Device=lambda: SimpleNamespace(id=0, synchronize=lambda: None),
    Stream=SimpleNamespace(null=contextlib.nullcontext()),
    memory=SimpleNamespace(OutOfMemoryError=type("OutOfMemoryError", (MemoryError,), {})),
    runtime=SimpleNamespace(
        CUDARuntimeError=type("CUDARuntimeError", (RuntimeError,), {}), memGetInfo=lambda: (2**35, 2**35)
    ),
)
