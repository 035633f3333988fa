"""Prediction by a forest's arrays."""

from typing import NamedTuple

import numpy as np

from optnet import Array, FloatArray, IntArray

from ..compiled import kernel

_LANES = 16


class Nodes(NamedTuple):
    """The arrays of a `ForestModel`."""

    columns: Array
    thresholds: FloatArray
    right: Array
    values: FloatArray


@kernel
def mean_of_trees(nodes: Nodes, roots: IntArray, x: FloatArray) -> FloatArray:
    """Several rows descend a tree side by side and without branches, so that their waits for memory overlap."""
    columns, thresholds, right, values = nodes
    total = np.zeros((len(x), roots.shape[1]))
    at = np.empty(_LANES, np.uint64)
    for tree in range(len(roots)):
        for target in range(roots.shape[1]):
            for first in range(0, len(x), _LANES):
                lanes = min(_LANES, len(x) - first)
                for lane in range(lanes):
                    at[lane] = roots[tree, target]
                moved = np.uint64(1)
                while moved:
                    moved = np.uint64(0)
                    for lane in range(lanes):
                        node = at[lane]
                        goes_left = np.uint64(x[np.uint64(first + lane), np.uint64(columns[node])] <= thresholds[node])
                        other = np.uint64(right[node])
                        at[lane] = other + goes_left * (node + np.uint64(1) - other)
                        moved |= at[lane] ^ node
                for lane in range(lanes):
                    total[first + lane, target] += values[at[lane]] / len(roots)
    return total
