"""A subset of models as one model: per target, their weighted mean."""

from collections.abc import Sequence

import numpy as np

from optnet import BoolArray, FloatArray, IntArray
from optnet_nodes.regression import Model
from optnet_nodes.tables import Table

_LEAST_SHARE = 0.01


class Blend(Model):
    """Weighted means of other models."""

    names: tuple[str, ...]
    """The regressors that made the members."""
    members: tuple[tuple[Model, ...], ...]
    """By target and regressor."""
    weights: FloatArray
    """By target and regressor; each target's add up to 1."""

    def predict_rows(self, table: Table, rows: IntArray | None = None) -> FloatArray:
        return np.asarray((opinions(self.members, self.weights > 0, table, rows) * self.weights).sum(axis=2))

    def describe(self) -> str:
        sums = [
            " + ".join(f"{weight:.0%} {name}" for name, weight in zip(self.names, row, strict=True) if weight)
            for row in self.weights
        ]
        return sums[0] if len(sums) == 1 else "; ".join(map(": ".join, zip(self.targets, sums, strict=True)))


def opinions(
    models: Sequence[Sequence[Model]], asked: BoolArray, table: Table, rows: IntArray | None = None
) -> FloatArray:
    """Predictions by row, target and regressor; 0 from a model that is not asked."""
    predicted = np.zeros((len(table.values if rows is None else rows), *asked.shape))
    for target, regressor in np.argwhere(asked):
        predicted[:, target, regressor] = models[target][regressor].predict_rows(table, rows)[:, 0]
    return predicted


def blend_weights(predicted: FloatArray, measured: FloatArray) -> FloatArray:
    """Per target, the weights that add up to 1, are not negative and give the least squared error."""
    from scipy.optimize import nnls

    weights = []
    for errors in np.moveaxis(predicted - measured[..., None], 1, 0):
        # With the sum fixed only the direction matters, and one extra equation holds the sum away from zero.
        system = np.vstack([errors / (np.linalg.norm(errors) or 1.0), np.ones(errors.shape[1])])
        found = nnls(system, np.append(np.zeros(len(errors)), 1.0), maxiter=100 * errors.shape[1])[0]
        found[found < _LEAST_SHARE * found.max()] = 0
        weights.append(found / found.sum())
    return np.array(weights)
