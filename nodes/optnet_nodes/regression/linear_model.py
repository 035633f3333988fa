"""The model that least squares and the elastic net deliver."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optnet import FloatArray, Grid, IntArray
from optnet.result import Block

from .model import Model


class LinearModel(Model):
    """A weighted sum of the encoded columns and, after them, of the products of the columns in `pairs`."""

    weights: FloatArray
    """A row per term and a column per target."""
    offset: FloatArray
    pairs: IntArray = np.empty((0, 2), np.int64)

    def predict_encoded(self, x: FloatArray) -> FloatArray:
        return with_products(x, self.pairs) @ self.weights + self.offset

    def terms(self) -> tuple[list[str], FloatArray]:
        """The intercept and the terms, with their coefficients in the columns' own units.

        A product is of its columns' distances from their means, which keeps large offsets from cancelling.
        """
        names, center, scale = self.encoding.names, self.encoding.center, self.encoding.scale
        centred = [f"({name} {-mean:+.6g})" for name, mean in zip(names, center, strict=True)]
        products = [f"{centred[first]} * {centred[second]}" for first, second in self.pairs]
        slopes = self.weights / with_products(scale[None], self.pairs).T
        intercept = self.offset - center @ slopes[: len(center)]
        return ["(intercept)", *names, *products], np.vstack([intercept, slopes])

    def describe(self) -> str:
        kind = "linear with products and squares" if len(self.pairs) else "linear"
        return f"{kind}, {len(self.weights)} term{'' if len(self.weights) == 1 else 's'} and an intercept"

    def details(self) -> Sequence[Block]:
        names, coefficients = self.terms()
        rows = [[name, *row] for name, row in zip(names, coefficients.tolist(), strict=True)]
        return [Grid(["term", *self.targets], rows, "Coefficients")]

    def to_json(self) -> dict[str, Any]:
        names, coefficients = self.terms()
        by_target = zip(self.targets, coefficients.T.tolist(), strict=True)
        return super().to_json() | {
            "coefficients": {target: dict(zip(names, column, strict=True)) for target, column in by_target}
        }


def with_products(x: FloatArray, pairs: IntArray) -> FloatArray:
    """The columns, followed by the product of each pair."""
    return np.hstack([x, x[:, pairs[:, 0]] * x[:, pairs[:, 1]]]) if len(pairs) else x
