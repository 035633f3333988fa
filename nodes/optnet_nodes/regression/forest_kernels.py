"""Prediction by a forest's arrays."""

from typing import NamedTuple

import numpy as np

from optnet import Array, FloatArray, IntArray

from ..compiled import inner, lean

_LANES = 16


class Nodes(NamedTuple):
    """The arrays of a `ForestModel`."""

    columns: Array
    thresholds: FloatArray
    right: Array
    values: FloatArray


@inner
def descend(nodes: Nodes, root: int, x: FloatArray, rows: Array, leaves: Array) -> None:
    """Find these rows' leaves. Several go side by side and without branches, so that their waits for memory overlap."""
    columns, thresholds, right, _ = nodes
    for at in range(len(rows)):
        leaves[at] = root
    for first in range(0, len(rows), _LANES):
        moved = np.uint64(1)
        while moved:
            moved = np.uint64(0)
            for lane in range(np.uint64(first), np.uint64(min(first + _LANES, len(rows)))):
                node = leaves[lane]
                goes_left = np.uint64(x[rows[lane], np.uint64(columns[node])] <= thresholds[node])
                other = np.uint64(right[node])
                leaves[lane] = other + goes_left * (node + np.uint64(1) - other)
                moved |= leaves[lane] ^ node


@lean
def mean_of_trees(nodes: Nodes, roots: IntArray, x: FloatArray, rows: Array, leaves: Array, mean: FloatArray) -> None:
    """Add each tree's share to `mean`. `rows` numbers the rows of `x`, and `leaves` is as long; both are unsigned."""
    for tree in range(len(roots)):
        for target in range(roots.shape[1]):
            descend(nodes, roots[tree, target], x, rows, leaves)
            for row in range(len(x)):
                mean[row, target] += nodes.values[leaves[row]] / len(roots)
