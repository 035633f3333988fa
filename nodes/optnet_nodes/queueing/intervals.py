"""Confidence intervals from batch means."""

from typing import NamedTuple

import numpy as np

from optnet import FloatArray

SETTLED_MEMORIES = 200
"""In a run of fewer relaxation times, batches are too correlated to give an upper limit."""
TRUSTED_MEMORIES = 800
"""A run that may end early first looks at its intervals after so many."""
_QUEUE_SKEWNESS = 16
"""The skewness of a queue's mean delay times the root of the relaxation times run; measured as 12 to 19."""


class Estimate(NamedTuple):
    """Means, their standard errors and their confidence limits."""

    mean: FloatArray
    error: FloatArray
    low: FloatArray
    high: FloatArray


def ratio_estimate(totals: FloatArray, counts: FloatArray, confidence: float, memories: FloatArray | float) -> Estimate:
    """For each column, the sum of `totals` over that of `counts`, where rows are nearly independent batches.

    `memories` is the run's length in relaxation times of the slowest queue behind each column.

    A run that misses the rare long queue has a low mean and a low variance at once, so Student's upper limit is
    too often too low. Johnson's (1978) correction needs the mean's skewness, which that same run underestimates
    too. So the skewness is never taken to be less than a heavily loaded queue's.
    """
    from scipy.special import stdtrit

    batches = len(totals)
    quantile = stdtrit(batches - 1, (1 + confidence) / 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = totals.sum(axis=0) / counts.sum(axis=0)
        residuals = (totals - mean * counts) / counts.mean(axis=0)
        spread = residuals.std(axis=0, ddof=1)
        seen = ((residuals / spread) ** 3).mean(axis=0) / np.sqrt(batches)
    skewness = np.fmax(seen, _QUEUE_SKEWNESS / np.sqrt(memories))
    error = spread / np.sqrt(batches)
    high = mean + error * (quantile + skewness * (2 * quantile**2 + 1) / 6)
    settled = np.greater_equal(memories, SETTLED_MEMORIES)
    return Estimate(mean, error, np.maximum(mean - quantile * error, 0), np.where(settled, high, np.inf))
