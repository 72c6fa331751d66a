"""Each form of each instruction, in a process of its own: numba chooses its processor at import."""

import os
import subprocess
import sys

import llvmlite.binding
import pytest

CODE = """
import numba, numpy as np
from tsnekit.runtime import instructions, simd

@numba.njit
def run(values, mask, packed, tile, rows, out):
    instructions.store_chosen(packed, 1, simd.load(values, 0, 16), mask)
    instructions.byte_products(tile, 0, rows, rows.shape[1], len(tile) - 1, out)

rng = np.random.default_rng(0)
for trial in range(200):
    values, chosen = rng.random(16, np.float32), rng.random(16) < rng.random()
    signed, unsigned = rng.integers(-63, 64, (5, 16, 4), np.int8), rng.integers(0, 256, (8, 7, 4), np.uint8)
    if trial < 2:
        signed[:], unsigned[:] = 63 - 126 * trial, 255
    start = rng.integers(-1000, 1000, (1, 16), np.int32)
    packed, out = np.zeros(17, np.float32), np.empty((8, 16), np.float32)
    tile, rows = np.r_[start, signed.view(np.int32)[..., 0]], unsigned.view(np.int32)[..., 0].copy()
    run(values, int(chosen @ 2 ** np.arange(16)), packed, tile, rows, out)
    assert packed[: 1 + chosen.sum()].tolist() == [0, *values[chosen]]
    products = np.einsum("rwb,wpb->rp", unsigned[:, :5].astype(int), signed.astype(int))
    assert np.array_equal(out, start + products)
"""
HOST = llvmlite.binding.get_host_cpu_features()


@pytest.mark.parametrize(
    "features", [(), ("avx2",), ("avx2", "avxvnni"), ("avx512f",), ("avx512f", "avx512vnni")]
)
def test_every_form_gives_numpys_result(features):
    if not all(HOST.get(feature) for feature in features):
        pytest.skip("this processor lacks them")
    flags = ",".join(f"+{feature}" for feature in (*features, *["avx2"] * ("avx512f" in features)))
    target = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": flags}
    subprocess.run([sys.executable, "-c", CODE], env=os.environ | target, check=True)
