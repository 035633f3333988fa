"""How far off a prediction is likely to be, from the errors on held-out rows nearby and the models' disagreement."""

import math
from functools import cached_property
from typing import Self

import numpy as np

from optnet import FloatArray, IntArray, Message

from .support import Metric, Neighbours

_NEIGHBOURS = 30
_PRIOR_ROWS = (1e6, 100.0, 30.0, 10.0, 3.0)
_CHARGE = 2.0
"""The gain in log likelihood that each step towards more local errors must bring."""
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
    prior_rows: FloatArray
    """Per output, how many neighbours the error over all rows counts as. Where errors are alike everywhere it is
    large, since a search would otherwise chase the luck of a few rows."""
    ratios: FloatArray
    """By held-out row in rising order, kind of spread and output: the error over what the other rows gave there."""

    @classmethod
    def learn(cls, metric: Metric, errors: FloatArray, disagreements: FloatArray, units: IntArray) -> Self:
        others = len(units) - np.unique(units, return_counts=True)[1].max()
        neighbours = metric.nearest(metric.rows, max(1, min(_NEIGHBOURS, others)), (units, units))
        spacing = float(neighbours[0].mean()) or 1.0
        sizes = np.abs(errors) + 1e-150
        draft = cls(metric=metric, errors=sizes, spacing=spacing, prior_rows=np.ones(1), ratios=sizes[:0])
        losses = []
        for step, rows in enumerate(_PRIOR_ROWS):
            spread = draft.replace(prior_rows=[rows])._spreads(neighbours, disagreements)[1]
            # The likelihood of Laplace errors, at the best common factor on the spread.
            losses.append(np.log(spread * (sizes / spread).mean(axis=0)).sum(axis=0) + _CHARGE * step)
        draft = draft.replace(prior_rows=np.take(_PRIOR_ROWS, np.argmin(losses, axis=0)))
        return draft.replace(
            ratios=np.sort(sizes[:, None] / np.stack(draft._spreads(neighbours, disagreements), axis=1), axis=0)
        )

    @cached_property
    def usual(self) -> FloatArray:
        """Each output's mean absolute error."""
        return np.asarray(self.errors.mean(axis=0))

    def spread(self, x: FloatArray, disagreements: FloatArray) -> FloatArray:
        """About the mean absolute error to expect, by point and output."""
        return self._spreads(self.metric.nearest(x, _NEIGHBOURS), disagreements)[1]

    def half_widths(self, x: FloatArray, disagreements: FloatArray, confidence: float) -> FloatArray:
        """Of intervals with this coverage, as in conformal prediction.

        A search goes where rows are dense and models agree, but measurements scatter no less there. So an interval is
        never narrower than the errors nearby alone would make it.
        """
        factors = self.ratios[min(len(self.ratios), math.ceil((len(self.ratios) + 1) * confidence)) - 1]
        local, whole = self._spreads(self.metric.nearest(x, _NEIGHBOURS), disagreements)
        return np.asarray(np.maximum(local * factors[0], whole * factors[1]))

    def _spreads(self, neighbours: Neighbours, disagreements: FloatArray) -> tuple[FloatArray, FloatArray]:
        """From the errors nearby alone, and with sparsity and disagreement."""
        distances, rows = neighbours
        # Weights fall to zero at the last neighbour, so the spread has no jumps for a search to exploit.
        weights = 1 - (distances / (distances[:, -1:] + 1e-9 * self.spacing)) ** 2
        local = np.einsum("pn,pno->po", weights, self.errors[rows]) + self.prior_rows * self.usual
        local /= weights.sum(axis=1, keepdims=True) + self.prior_rows
        sparsity = distances.mean(axis=1, keepdims=True) / self.spacing
        return local, local * np.hypot(1, 2 * sparsity) / np.hypot(1, 2) + disagreements / 2
