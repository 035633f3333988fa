"""A forest as plain arrays."""

from typing import Self

import numpy as np
from pydantic import model_validator

from optnet import Array, FloatArray, InputError, IntArray

from .model import Model


class ForestModel(Model):
    """The mean of regression trees, whose nodes are numbered depth first across all trees.

    A row goes on to the next node if its value in `columns` is at most `thresholds`, and else to `right`. A leaf
    has the threshold -inf, and is its own right child.
    """

    roots: IntArray
    """A row per tree and a column per target."""
    columns: Array
    thresholds: FloatArray
    right: Array
    values: FloatArray

    @model_validator(mode="after")
    def _check_nodes(self) -> Self:
        # Compiled code follows these numbers unchecked, and they may come from a file.
        nodes = np.arange(len(self.values), dtype=np.int32)
        sound = (
            self.columns.dtype == self.right.dtype == np.int32
            and self.columns.shape == self.thresholds.shape == self.right.shape == self.values.shape == nodes.shape
            and self.roots.shape[1:] == (len(self.targets),)
            and 0 <= self.roots.min() <= self.roots.max() < len(nodes)
            and 0 <= self.columns.min() <= self.columns.max() < len(self.encoding.center)
            and self.right.max() < len(nodes)
            and ((self.right > nodes) | ((self.right == nodes) & (self.thresholds == -np.inf))).all()
        )
        if not sound:
            raise InputError("the model is damaged: its nodes do not form trees")
        return self

    def predict_encoded(self, x: FloatArray) -> FloatArray:
        from .forest_kernels import Nodes, mean_of_trees

        nodes = Nodes(self.columns, self.thresholds, self.right, self.values)
        rows, mean = np.arange(len(x), dtype=np.uint64), np.zeros((len(x), len(self.targets)))
        mean_of_trees(nodes, self.roots, np.require(x, np.float64, ["C", "W"]), rows, np.empty_like(rows), mean)
        return mean

    def describe(self) -> str:
        return f"a random forest of {len(self.roots)} trees{' per target' if len(self.targets) > 1 else ''}"
