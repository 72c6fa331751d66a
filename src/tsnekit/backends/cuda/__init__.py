"""The hot stages on an NVIDIA GPU. Importing this package imports CuPy and numba-cuda."""

from tsnekit.runtime.extras import import_extra

for _module in ("numba_cuda", "cupy"):
    import_extra(_module, "The GPU", '"numba-cuda[cu12]" "cupy-cuda12x[ctk]" "numpy<2.5"')
