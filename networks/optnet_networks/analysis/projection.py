"""Kernels that move points onto linear constraints, keeping bounds and whole numbers."""

from typing import NamedTuple

import numpy as np

from optnet import BoolArray, FloatArray
from optnet_nodes.compiled import kernel

_SWEEPS = 2000
_ROUNDING = 4e-15
"""The error of a sum, relative to the size of its terms."""


class Polytope(NamedTuple):
    """`least <= weights @ x <= most` within a box. Distances count each input in its own range."""

    weights: FloatArray
    least: FloatArray
    most: FloatArray
    low: FloatArray
    high: FloatArray
    whole: BoolArray
    steps: FloatArray
    """Per input, the values allowed, padded with NaN; all NaN where any will do."""


@kernel
def _shift(
    weights: FloatArray, free: FloatArray, low: FloatArray, high: FloatArray, reach: FloatArray, wanted: float
) -> float:
    """The t at which weights @ clip(free + t * reach * weights) is `wanted`, or as near as the box allows."""
    total = 0.0
    for j in range(len(free)):
        total += weights[j] * min(max(free[j], low[j]), high[j])
    side = 1.0 if wanted > total else -1.0
    missing, shift = abs(wanted - total), 0.0
    # The sum is piecewise linear in t: walk from one input's entering or leaving its bounds to the next.
    while True:
        slope, corner = 0.0, np.inf
        for j in range(len(free)):
            speed = side * reach[j] * weights[j]
            if speed != 0 and low[j] < high[j]:
                first, second = (low[j] - free[j]) / speed, (high[j] - free[j]) / speed
                enters, leaves = min(first, second), max(first, second)
                if shift < enters:
                    corner = min(corner, enters)
                elif shift < leaves:
                    corner = min(corner, leaves)
                    slope += abs(speed * weights[j])
        if corner == np.inf:
            return side * shift
        if slope > 0 and slope * (corner - shift) >= missing:
            return side * (shift + missing / slope)
        missing -= slope * (corner - shift)
        shift = corner


@kernel
def _obeys(shape: Polytope, point: FloatArray) -> bool:
    for i in range(len(shape.least)):
        total, size = 0.0, 0.0
        for j in range(len(point)):
            total += shape.weights[i, j] * point[j]
            size += abs(shape.weights[i, j]) * max(abs(shape.low[j]), abs(shape.high[j]))
        if not shape.least[i] - _ROUNDING * size <= total <= shape.most[i] + _ROUNDING * size:
            return False
    return True


@kernel
def _project(shape: Polytope, point: FloatArray, low: FloatArray, high: FloatArray, reach: FloatArray) -> bool:
    """Move to the nearest point that obeys the constraints, by ascent on one multiplier at a time (Hildreth)."""
    free = point.copy()
    multipliers = np.zeros(len(shape.least))
    for _ in range(_SWEEPS):
        for j in range(len(point)):
            point[j] = min(max(free[j], low[j]), high[j])
        if _obeys(shape, point):
            return True
        stuck = True
        for i in range(len(multipliers)):
            weights = shape.weights[i]
            total, size = 0.0, 0.0
            for j in range(len(point)):
                total += weights[j] * min(max(free[j] - multipliers[i] * reach[j] * weights[j], low[j]), high[j])
                size += abs(weights[j]) * max(abs(low[j]), abs(high[j]))
            # Aim just inside an inequality, so that it holds in whatever order a reader adds its terms.
            margin = min(100 * _ROUNDING * size, (shape.most[i] - shape.least[i]) / 2)
            wanted = min(max(total, shape.least[i] + margin), shape.most[i] - margin)
            change = -multipliers[i] if wanted == total else _shift(weights, free, low, high, reach, wanted)
            stuck &= change == 0
            multipliers[i] += change
            for j in range(len(point)):
                free[j] += change * reach[j] * weights[j]
        if stuck:
            break
    return False


@kernel
def _nearest_allowed(shape: Polytope, j: int, value: float, side: int) -> float:
    """The allowed value of input j that is nearest, on either side (0) or strictly on one. NaN if there is none."""
    if shape.whole[j]:
        nearest = np.rint(value) + side
        return float(nearest) if shape.low[j] <= nearest <= shape.high[j] else np.nan
    nearest, distance = np.nan, np.inf
    for step in shape.steps[j]:
        if abs(step - value) < distance and (side == 0 or (step - value) * side > 0):
            nearest, distance = step, abs(step - value)
    return float(nearest)


@kernel
def _repair_one(shape: Polytope, point: FloatArray, reach: FloatArray) -> bool:
    """Project, then settle the discrete inputs one by one, letting the others make up for each."""
    low, high = shape.low.copy(), shape.high.copy()
    if not _project(shape, point, low, high, reach):
        return False
    for j in range(len(point)):
        if shape.whole[j] or not np.isnan(shape.steps[j, 0]):
            relaxed = point[j]
            side = 0
            value = _nearest_allowed(shape, j, relaxed, side)
            low[j] = high[j] = value
            if not _project(shape, point, low, high, reach):
                low[j] = high[j] = _nearest_allowed(shape, j, value, 1 if relaxed > value else -1)
                if np.isnan(low[j]) or not _project(shape, point, low, high, reach):
                    return False
    return True


@kernel
def repair(shape: Polytope, points: FloatArray) -> BoolArray:
    """Move each row, in place, to a nearby point that is allowed. Returns the rows for which that worked."""
    reach = np.empty(len(shape.low))
    for j in range(len(reach)):
        reach[j] = (shape.high[j] - shape.low[j]) ** 2
    repaired = np.empty(len(points), np.bool_)
    for row in range(len(points)):
        repaired[row] = _repair_one(shape, points[row], reach)
    return repaired
