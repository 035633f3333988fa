"""Finding the few target values, such as slips of the decimal point, that would throw a squared error off.

A far value alone is no mistake: delays soar at full load. It is one if the other rows give no hint of it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from optnet import BoolArray, FloatArray

from .perceptron import Perceptron
from .sample import Sample

_TAIL = 0.05
_FEWEST_ROWS = 20
_HINT = 0.25
"""How far past the tail, as a share of the ordinary range, a prediction must lie to explain a far value."""
_MOST_WILD = 0.03
"""More far values than this share on one side are the nature of the target."""


def wild_rows(sample: Sample, learn: Callable[[Sample], Perceptron]) -> BoolArray:
    """The rows with a far target for which a function, learned without that row, predicts an ordinary one."""
    wild = np.zeros(len(sample.y), np.bool_)
    if len(sample.y) < _FEWEST_ROWS:
        return wild
    low, high = np.quantile(sample.y, [_TAIL, 1 - _TAIL], axis=0, method="nearest")
    floor, ceiling = -_fence(-sample.y, -high, -low), _fence(sample.y, low, high)
    below, above = sample.y < floor, sample.y > ceiling
    for side in below, above:
        side &= side.sum(axis=0) <= max(1, _MOST_WILD * len(side))
    suspects = np.flatnonzero((below | above).any(axis=1))
    tamed = replace(sample, y=sample.y.clip(floor, ceiling))
    hint = _HINT * (high - low)
    # Half at a time, so that a few far values with one cause vouch for each other.
    for held in suspects[::2], suspects[1::2]:
        if len(held):
            predicted = learn(tamed.take(np.delete(np.arange(len(wild)), held))).evaluate(sample.x[held])[0]
            unexplained = (below[held] & (predicted > low - hint)) | (above[held] & (predicted < high + hint))
            wild[held] = unexplained.any(axis=1)
    return wild


def _fence(y: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """Where far values begin: five standard deviations out for a normal column, and for a log-normal one too."""
    fence = np.where(high > low, 2 * high - low, np.inf)
    for column in np.flatnonzero((low >= 0) & (high > 0)):
        middle, top = np.quantile(y[y[:, column] > 0, column], [0.5, 1 - _TAIL], method="nearest")
        fence[column] = max(fence[column], top * min(top / middle, 1e50) ** 2)
    return fence
