"""Repulsion by Barnes and Hut's method, in one to three dimensions.

Points are sorted along a Z-curve and split at its bits. The tree is walked once for each group of close
points, not for each point, and the list of sources that results is summed in vectors.
"""

from typing import Any

import numpy as np

from tsnekit.layout.extent import Extent
from tsnekit.layout.pairs import sum_sources
from tsnekit.layout.similarity import Similarity, axes_of
from tsnekit.runtime import parallel, simd
from tsnekit.runtime.jit import Array, Axes, kernel
from tsnekit.runtime.simd import WIDTH

_LEAF = WIDTH
_GROUP = 64  # points that share a walk: more would see too much of the map from close by
_POINTS_PER_PIECE = 4096  # about a millisecond of work

# Columns of `links`. A node's left child is the next node.
_START, _STOP, _PARENT, _RIGHT = range(4)
# Rows of a node's entry in `shapes`. The last column of _CENTER is its mass, and of _LOW its longest side,
# squared.
_CENTER, _LOW, _HIGH = range(3)


def build_tree(Y: np.ndarray, extent: Extent) -> tuple[np.ndarray, ...]:
    """The links, shapes, sorted points, their rows and the groups. Only the first three axes split nodes."""
    (n, dimensions), axes = Y.shape, axes_of(Y)
    row_bits = n.bit_length()
    axis_bits = min((63 - row_bits) // len(axes[:3]), 24)
    keys = np.empty(n, np.int64)
    _z_order(
        Y,
        axes[:3],
        extent.low,
        (2**axis_bits - 1) / max(extent.span, 1e-30),
        _SPREAD_BYTES[len(axes[:3])],
        row_bits,
        keys,
    )
    keys.sort()

    points = np.zeros((dimensions, n + WIDTH), np.float32)
    links, shapes = np.empty((2 * n, 4), np.int32), np.empty((2 * n, 3, dimensions + 1), np.float32)
    groups = np.empty(n, np.int32)
    node_count, group_count = _build(
        keys, row_bits, Y, axes, points, links, shapes, groups, np.empty((128, 3), np.int64)
    )
    return links[:node_count], shapes[:node_count], points, keys & (2**row_bits - 1), groups[:group_count]


def repel_by_tree(
    Y: np.ndarray, extent: Extent, similarity: Similarity, angle: float, push: np.ndarray
) -> float:
    (n, dimensions), axes = Y.shape, axes_of(Y)
    links, shapes, points, rows, groups = build_tree(Y, extent)

    def repel(piece: slice) -> float:
        return _walk(
            groups[piece], links, shapes, points, rows, axes, *similarity.opening(angle),
            similarity.scale, similarity.power,
            np.empty((2, len(links) + 2), np.uint32), np.empty_like(points), np.empty(n + WIDTH, np.float32),
            np.empty((_GROUP, dimensions), np.float32), push,
        )  # fmt: skip

    count = 1 if n <= parallel.TOO_FEW_POINTS else max(4, n / _POINTS_PER_PIECE)
    return sum(parallel.each(repel, parallel.pieces(len(groups), len(groups) / count)))


@kernel
def sources_around(
    here: Any, links: Array, shapes: Array, points: Array, angle_squared: float, softening: Array,
    stack: Array, sources: Array, masses: Array,
) -> int:  # fmt: skip
    """List the map as one place sees it, near points singly and far nodes as masses. Returns how many."""
    dimensions, count, depth = len(here), 0, 1
    stack[0] = 0
    while depth:
        depth -= 1
        node, squared = stack[depth], softening
        for axis in range(dimensions):
            sources[axis, count] = shapes[node, _CENTER, axis]
            squared += (sources[axis, count] - here[axis]) * (sources[axis, count] - here[axis])
        if shapes[node, _LOW, dimensions] < angle_squared * squared:
            masses[count] = shapes[node, _CENTER, dimensions]
            count += 1
        elif links[node, _RIGHT]:
            stack[depth], stack[depth + 1] = links[node, _RIGHT], node + 1
            depth += 2
        else:
            leaf = simd.load_rows(points, links[node, _START], points.shape[1], here, WIDTH)
            simd.store_rows(sources, count, sources.shape[1], leaf)
            simd.store(masses, count, simd.zeros(1, WIDTH) + 1)
            count += links[node, _STOP] - links[node, _START]
    simd.store_rows(sources, count, sources.shape[1], simd.zeros(here, WIDTH))
    simd.store(masses, count, simd.zeros(1, WIDTH))
    return count


# Each byte with its bits moved apart, to leave room for those of the other axes.
_SPREAD_BYTES = {
    step: sum(((np.arange(256, dtype=np.int64) >> bit) & 1) << (bit * step) for bit in range(8))
    for step in (1, 2, 3)
}


@kernel
def _z_order(
    Y: Array, axes: Axes, low: Array, ticks_per_unit: float, spread_bytes: Array, row_bits: int,
    keys: Array,
) -> None:  # fmt: skip
    for i in range(len(Y)):
        code = 0
        for axis in range(len(axes)):
            tick = np.int64((np.float64(Y[i, axis]) - low[axis]) * ticks_per_unit)
            for byte in range(3):
                code |= spread_bytes[(tick >> 8 * byte) & 255] << (8 * byte * len(axes) + axis)
        keys[i] = code << row_bits | i


@kernel
def _build(
    keys: Array, row_bits: int, Y: Array, axes: Axes, points: Array, links: Array, shapes: Array,
    groups: Array, stack: Array,
) -> tuple[int, int]:  # fmt: skip
    dimensions, nodes, group_count, depth = len(axes), 0, 0, 1
    for i in range(len(keys)):
        for axis in range(dimensions):
            points[axis, i] = Y[np.uint64(keys[i] & ((1 << row_bits) - 1)), axis]

    stack[0, _START], stack[0, _STOP], stack[0, _PARENT] = 0, len(keys), -1
    while depth:
        depth -= 1
        start, stop, parent = stack[depth, _START], stack[depth, _STOP], stack[depth, _PARENT]
        while True:
            links[nodes, _START], links[nodes, _STOP], links[nodes, _PARENT], links[nodes, _RIGHT] = (
                start,
                stop,
                parent,
                0,
            )
            if parent >= 0:
                links[parent, _RIGHT] = nodes  # the right child comes second, and stays
            if stop - start <= _GROUP and (
                parent < 0 or links[parent, _STOP] - links[parent, _START] > _GROUP
            ):
                groups[group_count] = nodes
                group_count += 1
            parent, nodes = nodes, nodes + 1
            if stop - start <= _LEAF:
                break
            # Split where the highest bit that differs turns on. Coincident points differ in their row bits.
            bit = simd.highest_bit(keys[start] ^ keys[stop - 1])
            boundary, last_left, size = keys[stop - 1] >> bit << bit, start, stop - start
            while size > 1:
                half = size >> 1
                last_left += half * (keys[np.uint64(last_left + half)] < boundary)
                size -= half
            stack[depth, _START], stack[depth, _STOP], stack[depth, _PARENT] = last_left + 1, stop, parent
            depth, stop = depth + 1, last_left + 1

    for node in range(nodes - 1, -1, -1):
        start, stop, left, right = links[node, _START], links[node, _STOP], node + 1, links[node, _RIGHT]
        mass, longest = np.float32(stop - start), np.float32(0)
        for axis in range(dimensions):
            if right:
                low = min(shapes[left, _LOW, axis], shapes[right, _LOW, axis])
                high = max(shapes[left, _HIGH, axis], shapes[right, _HIGH, axis])
                a, b = shapes[left, _CENTER, axis], shapes[right, _CENTER, axis]
                center = a + (b - a) * (shapes[right, _CENTER, dimensions] / mass)
            else:
                low = high = total = points[axis, start]
                for i in range(np.uint64(start + 1), np.uint64(stop)):
                    low, high, total = (
                        min(low, points[axis, i]),
                        max(high, points[axis, i]),
                        total + points[axis, i],
                    )
                center = total / mass
            shapes[node, _CENTER, axis], shapes[node, _LOW, axis], shapes[node, _HIGH, axis] = (
                center,
                low,
                high,
            )
            longest = max(longest, high - low)
        shapes[node, _CENTER, dimensions], shapes[node, _LOW, dimensions] = mass, longest * longest
    return nodes, group_count


@kernel
def _walk(
    groups: Array, links: Array, shapes: Array, points: Array, rows: Array, axes: Axes,
    angle_squared: float, softening: float, scale: float, power: float, lists: Array, sources: Array,
    masses: Array, group_push: Array, push: Array,
) -> float:  # fmt: skip
    dimensions, total, one = len(axes), 0.0, np.uint64(1)
    entry, stride = 3 * (dimensions + 1), points.shape[1]
    for group in groups:
        start, size = np.int64(links[group, _START]), np.int64(links[group, _STOP] - links[group, _START])
        for i in range(size):
            masses[i] = 1
            for axis in range(dimensions):
                sources[axis, i] = points[axis, start + i]

        # All other points lie under the siblings of the group's ancestors.
        queued, node = np.uint64(0), group
        while node:
            parent = links[node, _PARENT]
            lists[0, queued] = links[parent, _RIGHT] if node == parent + 1 else parent + 1
            queued, node = queued + one, parent

        low = simd.load_rows(shapes, group * entry + _LOW * (dimensions + 1), 1, axes, 1)
        high = simd.load_rows(shapes, group * entry + _HIGH * (dimensions + 1), 1, axes, 1)
        count, leaves, done = np.uint64(size), np.uint64(0), np.uint64(0)
        # Every outcome is written and only the right counter moves: the test is a coin toss to a branch
        # predictor.
        while done < queued:
            other = lists[0, done]
            center = simd.load_rows(shapes, other * entry, 1, axes, 1)
            gap = simd.greater(simd.greater(low - center, center - high), 0)
            squared = simd.sums(simd.fold(gap * gap))[0] + softening
            far = np.uint64(shapes[other, _LOW, dimensions] < angle_squared * squared)
            right = links[other, _RIGHT]
            inner = np.uint64(right > 0)
            for axis in range(dimensions):
                sources[axis, count] = shapes[other, _CENTER, axis]
            masses[count] = shapes[other, _CENTER, dimensions]
            lists[0, queued], lists[0, queued + one], lists[1, leaves] = other + 1, right, other
            count, done = count + far, done + one
            queued, leaves = (
                queued + np.uint64(2) * ((one - far) & inner),
                leaves + ((one - far) & (one - inner)),
            )

        filled = np.int64(count)
        for leaf in range(leaves):
            first, last = links[lists[1, leaf], _START], links[lists[1, leaf], _STOP]
            for axis in range(dimensions):
                simd.store(sources, axis * stride + filled, simd.load(points, axis * stride + first, WIDTH))
            simd.store(masses, filled, simd.zeros(1, WIDTH) + 1)
            filled += last - first
        simd.store(masses, filled, simd.zeros(1, WIDTH))
        for axis in range(dimensions):
            simd.store(sources, axis * stride + filled, simd.zeros(1, WIDTH))

        total += sum_sources(sources, masses, filled, np.int64(0), size, axes, scale, power, group_push)
        for i in range(size):
            simd.set_point(push, rows[start + i], simd.point(group_push, i, axes))
    return total
