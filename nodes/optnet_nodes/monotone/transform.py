"""Box-Cox transforms of the targets."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import boxcox

from optnet import BoolArray, FloatArray

_WIDEST_RATIO = 1e12


@dataclass(frozen=True)
class Transform:
    """From a target y to what the network learns: `(box_cox(y / unit, power) - centre) / scale`.

    The inverse of a negative power has a pole, so it is used only from `low` to `high`, which stand for half the
    least target and for the greatest. Above, it goes on along its tangent; below, it sinks towards zero.
    Power 1 is the identity, and has no such ends. Every field has a value per target.
    """

    power: FloatArray
    unit: FloatArray
    centre: FloatArray
    scale: FloatArray
    low: FloatArray
    high: FloatArray

    @classmethod
    def learn(cls, y: FloatArray, power: float) -> Self:
        """Apply `power` to the columns of `y` that allow it, and leave the others as they are."""
        powers = np.where(transformable(y), power, 1.0)
        unit = np.exp(np.log(np.where(powers == 1, 1.0, y)).mean(axis=0))
        warped = _box_cox(y / unit, powers)
        ends = _box_cox(np.stack([y.min(axis=0) / 2, y.max(axis=0)]) / unit, powers)
        return cls(powers, unit, warped.mean(axis=0), warped.std(axis=0), *ends)

    def targets(self, y: FloatArray) -> FloatArray:
        """What the network should give for `y`."""
        return (_box_cox(y / self.unit, self.power) - self.centre) / np.where(self.scale > 0, self.scale, 1.0)

    def emphasis(self, y: FloatArray, stress: float) -> FloatArray:
        """Factors of about 1 that make the residuals of a transformed target relative errors.

        Under a negative power, a `stress` above 1 shifts weight towards the large values.
        """
        factors = np.where(self.power == 1, 1.0, y / self.unit) ** np.maximum(-self.power, -stress * self.power)
        return np.asarray(factors / np.sqrt(np.mean(factors**2, axis=0)))


def transformable(y: FloatArray) -> BoolArray:
    """Per column, whether it is positive, and not so near zero that rounding would spoil a power."""
    return np.asarray(y.min(axis=0) > y.max(axis=0).clip(min=0) / _WIDEST_RATIO)


def _box_cox(ratios: FloatArray, powers: FloatArray) -> FloatArray:
    return np.where(powers == 1, ratios, boxcox(ratios, powers))
