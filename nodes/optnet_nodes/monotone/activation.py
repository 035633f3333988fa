"""The hidden units' activation, `s / sqrt(1 + s^2)`, and lines that enclose it on an interval.

It is shaped like tanh, but costs one square root, and its derivatives are as cheap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from optnet import BoolArray, FloatArray


def activate(net: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The activity and its derivative."""
    inverse_square = 1 / (1 + net * net)
    inverse = np.sqrt(inverse_square)
    return net * inverse, inverse * inverse_square


def second_derivative(net: FloatArray, slope: FloatArray) -> FloatArray:
    """The second derivative, given the first."""
    return -3 * net * slope / (1 + net * net)


def third_derivative(net: FloatArray, slope: FloatArray) -> FloatArray:
    """The third derivative, given the first."""
    square = net * net
    return (12 * square - 3) * slope / ((1 + square) * (1 + square))


class Band(NamedTuple):
    """On an interval, a function stays within `error` of `middle + slope * (s - centre)`."""

    middle: FloatArray
    slope: FloatArray
    error: FloatArray


class Intervals:
    """Intervals of net input, each given by its centre and radius."""

    def __init__(self, centre: FloatArray, radius: FloatArray) -> None:
        self.radius = radius
        self.ends = np.stack([centre - radius, centre + radius])
        self.activities, self.slopes = activate(self.ends)

    def activity_band(self) -> Band:
        """A band around the activation."""
        bends = self._range(second_derivative, turning_points=(-0.5, 0.5))
        return self._band(self.activities, bends, self.activities[0], self.activities[1])

    def slope_band(self) -> Band:
        """A band around the activation's derivative, which peaks at zero."""
        bends = self._range(third_derivative, turning_points=(-(0.75**0.5), 0.0, 0.75**0.5))
        highest = np.where(self._contains(0.0), 1.0, self.slopes.max(axis=0))
        return self._band(self.slopes, bends, self.slopes.min(axis=0), highest)

    def _contains(self, point: float) -> BoolArray:
        return np.asarray((self.ends[0] <= point) & (point <= self.ends[1]))

    def _range(
        self, derivative: Callable[[FloatArray, FloatArray], FloatArray], turning_points: tuple[float, ...]
    ) -> tuple[FloatArray, FloatArray]:
        """The derivative's range on each interval, widened to include zero."""
        at_ends = derivative(self.ends, self.slopes)
        low, high = at_ends.min(axis=0, initial=0.0), at_ends.max(axis=0, initial=0.0)
        points = np.array(turning_points)
        for point, extreme in zip(points, derivative(points, activate(points)[1]), strict=True):
            np.copyto(high if extreme > 0 else low, extreme, where=self._contains(point))
        return low, high

    def _band(
        self, at_ends: FloatArray, bends: tuple[FloatArray, FloatArray], lowest: FloatArray, highest: FloatArray
    ) -> Band:
        """The secant with its second-order remainder or, on a wide interval, the function's plain range."""
        quarter = self.radius * self.radius / 4
        error = (bends[1] - bends[0]) * quarter
        middle = (at_ends[0] + at_ends[1]) / 2 - (bends[0] + bends[1]) * quarter
        slope = (at_ends[1] - at_ends[0]) / np.maximum(2 * self.radius, np.finfo(np.float64).tiny)
        half_range = (highest - lowest) / 2
        narrow = error < half_range
        return Band(np.where(narrow, middle, lowest + half_range), slope * narrow, np.minimum(error, half_range))
