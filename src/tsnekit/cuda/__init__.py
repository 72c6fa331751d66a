"""The hot stages on an NVIDIA card. Importing this package registers them beside their CPU forms."""

from tsnekit.runtime.extras import import_extra

for _module in ("numba_cuda", "cupy"):
    import_extra(_module, "device='cuda'", '"numba-cuda[cu12]" "cupy-cuda12x[ctk]"')

from tsnekit.cuda import affinities, data, descent, placement, repulsion, search  # noqa: E402, F401
