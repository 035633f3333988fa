"""How far off a prediction is likely to be, from the errors made on held-out rows nearby."""

import math
from typing import Self

import numpy as np

from optnet import FloatArray, IntArray, Message

from .support import Metric, Neighbours

_NEIGHBOURS = 30
_PRIOR_ROWS = 3.0
"""The error over all rows counts as much as this many neighbours."""


class Uncertainty(Message):
    """A spread that follows the local errors and grows where rows are sparse, calibrated on the held-out rows."""

    metric: Metric
    errors: FloatArray
    """Absolute, by held-out row and output."""
    spacing: float
    """The usual distance from a row to its neighbours."""
    ratios: FloatArray
    """Per output and in rising order, each held-out error over the spread that the other rows gave there."""

    @classmethod
    def learn(cls, metric: Metric, errors: FloatArray, units: IntArray) -> Self:
        others = len(units) - np.unique(units, return_counts=True)[1].max()
        neighbours = metric.nearest(metric.rows, max(1, min(_NEIGHBOURS, others)), (units, units))
        spacing = float(neighbours[0].mean()) or 1.0
        draft = cls(metric=metric, errors=np.abs(errors) + np.finfo(float).tiny, spacing=spacing, ratios=errors[:0])
        return draft.replace(ratios=np.sort(draft.errors / draft._spread(neighbours), axis=0))

    def spread(self, x: FloatArray) -> FloatArray:
        """The mean absolute error to expect, by point and output."""
        return self._spread(self.metric.nearest(x, _NEIGHBOURS))

    def half_widths(self, x: FloatArray, confidence: float) -> FloatArray:
        """Of intervals that hold a new measurement with this probability, as in split conformal prediction."""
        rank = min(len(self.ratios), math.ceil((len(self.ratios) + 1) * confidence))
        return np.asarray(self.spread(x) * self.ratios[rank - 1])

    def _spread(self, neighbours: Neighbours) -> FloatArray:
        distances, rows = neighbours
        # Weights fall to zero at the last neighbour, so the spread has no jumps for a search to exploit.
        weights = 1 - (distances / (distances[:, -1:] + 1e-9)) ** 2
        local = np.einsum("pn,pno->po", weights, self.errors[rows]) + _PRIOR_ROWS * self.errors.mean(axis=0)
        local /= weights.sum(axis=1, keepdims=True) + _PRIOR_ROWS
        return np.asarray(local * (1 + distances.mean(axis=1, keepdims=True) / self.spacing) / 2)
