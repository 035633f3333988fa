"""The centred design matrix of a linear model, and its inner products."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from optnet import BoolArray, FloatArray, InputError, IntArray

from .linear_model import LinearModel, with_products
from .training import TrainingSet

MAX_GRAM_WIDTH = 5000
_HELD_CELLS = 1 << 25
_BLOCK_CELLS = 1 << 22
_CHEAP_GRAM = 2e7
_LIKELY_TERMS = 24


class Design:
    """A column per term. Inner products are divided by the number of rows, so that they are near 1 or below.

    A large matrix is never held, but encoded again block by block. Each inner product is always computed by
    the same route, whatever was asked before, so that scores do not depend on the worker.
    """

    def __init__(self, training: TrainingSet, degree: int = 1) -> None:
        self.training = training
        self.count = len(training.rows)
        self.pairs = _pairs(training) if degree == 2 else np.empty((0, 2), np.int64)
        owners = training.encoding.owners
        self.width = len(owners) + len(self.pairs)
        self.owners = np.concatenate([np.column_stack([owners, owners]), owners[self.pairs]])
        """The two features that each term needs; the same one twice for a plain column."""
        self.is_plain = self.width == len(training.features)
        self.mean = training.y.mean(axis=0)
        self.y = training.y - self.mean
        self.variance = np.square(self.y).mean(axis=0)
        self.shift = np.zeros(self.width)
        self.x: FloatArray | None = None
        if len(self.pairs):
            self.shift[len(owners) :] = sum(x.sum(axis=0) for x, _ in self.blocks())[len(owners) :] / self.count  # type: ignore[index]
        if self.count * self.width <= _HELD_CELLS or self.width > MAX_GRAM_WIDTH:
            self.x = self.encode(training.rows)
        self._gram_rows: dict[int, FloatArray] = {}

    def encode(self, rows: IntArray) -> FloatArray:
        """The matrix for any rows of the table, laid out like the table so that nothing is transposed."""
        table = self.training.table
        x = self.training.encoding.encode(table, rows, "F" if table.values.flags.f_contiguous else "C")
        return with_products(x, self.pairs) - self.shift if len(self.pairs) else x

    def blocks(self) -> Iterator[tuple[FloatArray, FloatArray]]:
        """The matrix and the centred targets, some rows at a time."""
        if self.x is not None:
            yield self.x, self.y
            return
        step = max(self.width, _BLOCK_CELLS // self.width)
        for start in range(0, self.count, step):
            yield self.encode(self.training.rows[start : start + step]), self.y[start : start + step]

    @cached_property
    def _with_targets(self) -> tuple[FloatArray, FloatArray]:
        cross, diagonal = np.zeros((self.width, self.y.shape[1])), np.zeros(self.width)
        for x, y in self.blocks():
            cross += (y.T @ x).T
            diagonal += np.einsum("ij,ij->j", x, x)
        return cross / self.count, diagonal / self.count

    @property
    def cross(self) -> FloatArray:
        """Each term's inner product with each target."""
        return self._with_targets[0]

    @property
    def diagonal(self) -> FloatArray:
        """Each term's inner product with itself."""
        return self._with_targets[1]

    @cached_property
    def gram(self) -> FloatArray:
        """The inner products of all terms."""
        gram = np.zeros((self.width, self.width))
        for x, _ in self.blocks():
            gram += x.T @ x
        gram /= self.count
        return gram

    def gram_row(self, term: int) -> FloatArray:
        """One term's inner products. A stepwise search needs a few such rows, far cheaper than the whole matrix."""
        if self.x is None or self.count * self.width**2 <= _CHEAP_GRAM:
            return self.gram[term]  # type: ignore[no-any-return]
        if term in self._likely_rows:
            return self._likely_rows[term]
        if term not in self._gram_rows:
            self._gram_rows[term] = np.ascontiguousarray(self.x[:, term]) @ self.x / self.count
        return self._gram_rows[term]

    @cached_property
    def _likely_rows(self) -> dict[int, FloatArray]:
        """The rows of the terms most related to the targets. Where memory is the limit, they come in one pass."""
        if self.x is None or self.x.size < _BLOCK_CELLS:
            return {}
        terms = np.argsort(-np.abs(self.cross).sum(axis=1), kind="stable")[:_LIKELY_TERMS]
        return dict(zip(terms.tolist(), self.x[:, terms].T @ self.x / self.count, strict=True))

    def gram_among(self, terms: IntArray, subsets: int) -> tuple[FloatArray, IntArray]:
        """A matrix that holds these terms' inner products, and their places in it. Many subsets pay for the whole."""
        worth_it = subsets > 16 or self.count * self.width**2 <= _CHEAP_GRAM
        if self.x is None or (worth_it and self.width <= MAX_GRAM_WIDTH):
            return self.gram, terms
        x = self.x[:, terms]
        return x.T @ x / self.count, np.arange(len(terms))

    def terms_of(self, masks: BoolArray) -> BoolArray:
        """From masks of features to masks of terms."""
        return masks if self.is_plain else masks.take(self.owners[:, 0], axis=1) & masks.take(self.owners[:, 1], axis=1)

    def model(self, weights: FloatArray) -> LinearModel:
        """The model with these weights on the terms."""
        return LinearModel(
            encoding=self.training.encoding,
            targets=self.training.targets,
            weights=weights,
            offset=self.mean - self.shift @ weights,
            pairs=self.pairs,
        )


def _pairs(training: TrainingSet) -> IntArray:
    """Every two columns, and every number with itself. Levels of one category exclude each other."""
    encoding = training.encoding
    width = len(encoding.owners)
    if width * (width + 3) // 2 > MAX_GRAM_WIDTH:
        raise InputError(
            f"degree 2 on {width} columns (levels counted) makes more than {MAX_GRAM_WIDTH:,} terms; "
            "name fewer in `features`"
        )
    pairs = np.column_stack(np.triu_indices(width))
    first, second = encoding.owners[pairs].T
    is_text = np.array([name in encoding.levels for name in encoding.features], bool)
    return pairs[(first != second) | ~is_text[first]]  # type: ignore[no-any-return]
