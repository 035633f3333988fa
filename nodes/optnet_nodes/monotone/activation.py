"""The hidden units' activation, `s / sqrt(1 + s^2)`, and lines that enclose it on an interval.

It is shaped like tanh, but costs one square root, and its derivatives are as cheap.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optnet import FloatArray

from ..compiled import inlined, lean

Reals: TypeAlias = NDArray[Any]
"""Single precision in training, and double in proofs."""


_STEEPEST_BEND = 1.5 / 1.25**2.5
"""The second derivative at -1/2. It is the opposite at 1/2, and these are its extremes."""
_THIRD_PEAK, _THIRD_PEAK_AT = 6 / 1.75**3.5, 0.75**0.5
"""The third derivative is greatest this far to either side of 0, where it is least, at -3."""


@inlined
def activated(net: Any) -> tuple[Any, Any]:
    """The activity and its derivative."""
    one = np.float32(1)  # a plain 1 would widen single precision
    inverse = one / np.sqrt(one + net * net)
    return net * inverse, inverse * inverse * inverse


@lean
def activate_into(nets: Reals, activities: Reals, gains: Reals) -> None:
    """Write the activity of each net input, and its derivative."""
    for at in range(len(nets)):
        activities[at], gains[at] = activated(nets[at])


def second_derivative(net: Reals, slope: Reals) -> Reals:
    """The second derivative, given the first."""
    return np.asarray(-3 * net * slope / (1 + net * net))


class Band(NamedTuple):
    """On an interval, a function stays within `error` of `middle + slope * (s - centre)`."""

    middle: FloatArray
    slope: FloatArray
    error: FloatArray


def bands(centres: FloatArray, radii: FloatArray) -> tuple[Band, Band]:
    """Around the activation, and around its derivative, on each interval of net input."""
    activity, gain = np.empty((2, 3, *centres.shape))
    _fill_bands(centres.ravel(), radii.ravel(), activity.reshape(3, -1), gain.reshape(3, -1))
    return Band(*activity), Band(*gain)


@lean
def _fill_bands(centres: FloatArray, radii: FloatArray, activity: FloatArray, gain: FloatArray) -> None:
    for at in range(len(centres)):
        radius = radii[at]
        low, high = centres[at] - radius, centres[at] + radius
        (first, first_gain), (last, last_gain) = activated(low), activated(high)
        first_bend, first_third = _bends(low, first_gain)
        last_bend, last_third = _bends(high, last_gain)
        least = -_STEEPEST_BEND if (low <= 0.5) & (high >= 0.5) else min(first_bend, last_bend)
        most = _STEEPEST_BEND if (low <= -0.5) & (high >= -0.5) else max(first_bend, last_bend)
        activity[0, at], activity[1, at], activity[2, at] = _band(first, last, least, most, first, last, radius)
        nearest, farthest = max(low, -high, 0.0), max(-low, high)
        peaks = (nearest <= _THIRD_PEAK_AT) & (farthest >= _THIRD_PEAK_AT)
        least = -3.0 if nearest == 0 else min(first_third, last_third)
        most = _THIRD_PEAK if peaks else max(first_third, last_third)
        highest = 1.0 if nearest == 0 else max(first_gain, last_gain)
        band = _band(first_gain, last_gain, least, most, min(first_gain, last_gain), highest, radius)
        gain[0, at], gain[1, at], gain[2, at] = band


@inlined
def _bends(net: float, gain: float) -> tuple[float, float]:
    """The second and third derivatives, given the first."""
    inverse = 1 / (1 + net * net)
    return -3 * net * gain * inverse, (12 * net * net - 3) * gain * inverse * inverse


@inlined
def _band(
    first: float, last: float, least_bend: float, most_bend: float, lowest: float, highest: float, radius: float
) -> tuple[float, float, float]:
    """The secant from `first` to `last` with its second-order remainder or, on a wide interval, the plain range."""
    least, most = min(least_bend, 0.0) * radius * radius / 4, max(most_bend, 0.0) * radius * radius / 4
    if most - least < (highest - lowest) / 2:
        return (first + last) / 2 - least - most, (last - first) / (2 * radius), most - least
    return (lowest + highest) / 2, 0.0, (highest - lowest) / 2
