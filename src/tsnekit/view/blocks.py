"""The page's data, as compressed blocks of text that `unpack` in assets/data.js reads."""

import base64
import json
import zlib

import numpy as np

from tsnekit.runtime import parallel
from tsnekit.view.drawn import DrawnPoints


class Store:
    """Collects blocks. Each method adds to them, and returns the place of what it added."""

    def __init__(self) -> None:
        self._contents: list[tuple[bytes, str, int]] = []

    def html(self) -> str:
        return "\n".join(parallel.each(lambda content: _packed(*content), self._contents))

    def _add(self, content: bytes, kind: str, strategy: int) -> int:
        self._contents.append((content, kind, strategy))
        return len(self._contents) - 1

    def _array(self, array: np.ndarray, strategy: int) -> int:
        # All first bytes, then all second bytes and so on: like bytes compress better side by side.
        planes = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1, 1).view(np.uint8).T
        return self._add(planes.tobytes(), array.dtype.name, strategy)

    def integers(self, array: np.ndarray) -> int:
        # Counting upwards, as row numbers and the codes of distinct values do, repeats long strings of bytes.
        strategy = zlib.Z_DEFAULT_STRATEGY if array.max() > len(array) / 2 and array.ndim == 1 else zlib.Z_RLE
        return self._array(array.astype(np.min_scalar_type(array.max())), strategy)

    def axes(self, points: DrawnPoints) -> list[int]:
        return [self._array(axis.astype(np.float32), zlib.Z_RLE) for axis in points.positions.T]

    def texts(self, labels: list[str]) -> int:
        return self._add(json.dumps(labels, separators=(",", ":")).encode(), "json", zlib.Z_DEFAULT_STRATEGY)


def _packed(content: bytes, kind: str, strategy: int) -> str:
    packer = zlib.compressobj(level=1, strategy=strategy)
    text = base64.b64encode(packer.compress(content) + packer.flush()).decode()
    return f'<script type="text/plain" data-kind="{kind}">{text}</script>'
