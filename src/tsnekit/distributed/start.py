"""The large-scale layout of a Dask array, from which its map starts."""

import dask.array as da
import numpy as np

from tsnekit.distributed.chunks import blocks, random_rows, rows_within, taken
from tsnekit.distributed.tasks import chunk_bytes, results, task
from tsnekit.layout.start import layout_from_sample

_LEAST_SAMPLE, _SAMPLE = 500, 20_000


def guide_of(X: da.Array, metric: str, dimensions: int, seed: int, held: bool) -> np.ndarray:
    count = np.clip(rows_within(chunk_bytes() / 4, X), _LEAST_SAMPLE, _SAMPLE)
    sample = taken(X, random_rows(len(X), count, seed))
    layout = task(layout_from_sample, sample, metric, dimensions, seed, held).persist()
    tasks = [task(lambda layout, block: layout(block), layout, block) for block, _ in blocks(X)]
    return np.concatenate(results("Start", tasks))
