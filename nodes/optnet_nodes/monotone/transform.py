"""Box-Cox transforms of the targets."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from optnet import FloatArray

_REACH = 1.0


@dataclass(frozen=True)
class Transform:
    """From a target y to what the network learns: `(box_cox(y / unit, power) - centre) / scale`.

    The inverse of a negative power has a pole, so it is used only up to `high`, and down to `low`. Above, it goes
    on along its tangent; below, it sinks towards zero. Power 1 is the identity, and has no such ends.
    Every field has a value per target.
    """

    power: FloatArray
    unit: FloatArray
    centre: FloatArray
    scale: FloatArray
    low: FloatArray
    high: FloatArray

    @classmethod
    def learn(cls, y: FloatArray, power: float) -> Self:
        """Apply `power` to the columns of `y` that are positive, and leave the others as they are."""
        powers = np.where((y > 0).all(axis=0), power, 1.0)
        unit = np.exp(np.log(np.where(powers == 1, 1.0, y)).mean(axis=0))
        warped = _box_cox(y / unit, powers)
        spread = warped.std(axis=0)
        ends = _box_cox(np.stack([y.min(axis=0) / 2, y.max(axis=0) * _REACH]) / unit, powers)
        return cls(powers, unit, warped.mean(axis=0), spread, *ends)

    def targets(self, y: FloatArray) -> FloatArray:
        """What the network should give for `y`."""
        return (_box_cox(y / self.unit, self.power) - self.centre) / np.where(self.scale > 0, self.scale, 1.0)

    def emphasis(self, y: FloatArray) -> FloatArray:
        """Factors that make a transformed target's residuals relative errors, scaled to be about 1."""
        factors = np.where(self.power == 1, 1.0, y / self.unit) ** (-self.power)
        return np.asarray(factors / np.sqrt(np.mean(factors**2, axis=0)))


def _box_cox(ratios: FloatArray, powers: FloatArray) -> FloatArray:
    from scipy.special import boxcox

    return np.where(powers == 1, ratios, boxcox(ratios, powers))
