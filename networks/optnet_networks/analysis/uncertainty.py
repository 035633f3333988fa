"""How far off a prediction is likely to be, from the errors on held-out rows nearby and the models' disagreement."""

import math
from typing import Self

import numpy as np

from optnet import FloatArray, IntArray, Message

from .support import Metric, Neighbours

_NEIGHBOURS = 30
_PRIOR_ROWS = 3.0
"""The error over all rows counts as much as this many neighbours."""
_RIVALRY = 1.6
"""A model whose error is within this factor of the best one's has a say in the uncertainty."""


def credibility(errors: FloatArray) -> FloatArray:
    """From errors by row, target and model to each model's say in a target's disagreement."""
    sizes = np.abs(errors).mean(axis=0) + np.finfo(float).tiny
    ratios = sizes.min(axis=1, keepdims=True) / sizes
    says = np.where(ratios * _RIVALRY > 1, ratios**2, 0)
    return np.asarray(says / says.sum(axis=1, keepdims=True))


def disagreement(opinions: FloatArray, predicted: FloatArray, says: FloatArray) -> FloatArray:
    """By point and target, how far the credible models lie from the prediction."""
    return np.asarray(np.sqrt(((opinions - predicted[..., None]) ** 2 * says).sum(axis=2)))


class Uncertainty(Message):
    """A spread that grows with local errors, sparse rows and disagreement, calibrated on the held-out rows."""

    metric: Metric
    errors: FloatArray
    """Absolute, by held-out row and output."""
    spacing: float
    """The usual distance from a row to its neighbours."""
    ratios: FloatArray
    """Per output and in rising order, each held-out error over the spread that the other rows gave there."""

    @classmethod
    def learn(cls, metric: Metric, errors: FloatArray, disagreements: FloatArray, units: IntArray) -> Self:
        others = len(units) - np.unique(units, return_counts=True)[1].max()
        neighbours = metric.nearest(metric.rows, max(1, min(_NEIGHBOURS, others)), (units, units))
        spacing = float(neighbours[0].mean()) or 1.0
        draft = cls(metric=metric, errors=np.abs(errors) + 1e-150, spacing=spacing, ratios=errors[:0])
        return draft.replace(ratios=np.sort(draft.errors / draft._spread(neighbours, disagreements), axis=0))

    def spread(self, x: FloatArray, disagreements: FloatArray) -> FloatArray:
        """About the mean absolute error to expect, by point and output."""
        return self._spread(self.metric.nearest(x, _NEIGHBOURS), disagreements)

    def factors(self, confidence: float) -> FloatArray:
        """From a spread to the half width of an interval with this coverage, as in conformal prediction."""
        return np.asarray(self.ratios[min(len(self.ratios), math.ceil((len(self.ratios) + 1) * confidence)) - 1])

    def _spread(self, neighbours: Neighbours, disagreements: FloatArray) -> FloatArray:
        distances, rows = neighbours
        # Weights fall to zero at the last neighbour, so the spread has no jumps for a search to exploit.
        weights = 1 - (distances / (distances[:, -1:] + 1e-9 * self.spacing)) ** 2
        local = np.einsum("pn,pno->po", weights, self.errors[rows]) + _PRIOR_ROWS * self.errors.mean(axis=0)
        local /= weights.sum(axis=1, keepdims=True) + _PRIOR_ROWS
        return np.asarray(
            np.hypot(local * (1 + distances.mean(axis=1, keepdims=True) / self.spacing) / 2, disagreements)
        )
