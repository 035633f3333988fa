"""How much less rows tell when they repeat, share a group or follow each other in time."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from optnet import FloatArray

from .splits import ranks_of
from .training import TrainingSet

_CELLS_AT_ONCE = 1 << 22
_NEGLIGIBLE = 0.1


class Likeness(NamedTuple):
    """Per column: with how many other rows of its unit a value in effect agrees, and the units' autocorrelation."""

    within: FloatArray
    serial: FloatArray


class Dependence:
    """A feature gains more by chance where both it and the residuals are alike in related rows."""

    def __init__(self, training: TrainingSet) -> None:
        self.training = training
        self._companions = np.bincount(training.units)[training.units].mean() - 1  # the others in a row's unit
        self.matters = training.ordered or self._companions > _NEGLIGIBLE

    @cached_property
    def _of_features(self) -> Likeness:
        features, step = self.training.features, 1 + _CELLS_AT_ONCE // len(self.training.rows)
        parts = [self._likeness(self.training.only(features[at : at + step]).x) for at in range(0, len(features), step)]
        return Likeness(*map(np.concatenate, zip(*parts, strict=True)))

    def design_effects(self, residuals: FloatArray) -> FloatArray:
        """Per encoded column, its weight's variance over that with independent rows.

        This is Moulton's factor for units, times that of two first-order autoregressions for time.
        """
        own, columns = self._likeness(residuals), self._of_features
        correlation = np.clip(own.within.mean() / max(self._companions, 1e-9), 0, 1)
        serial = np.clip(own.serial.mean() * columns.serial, 0, 0.999)
        return np.maximum((1 + correlation * columns.within) * (1 + serial) / (1 - serial), 1)  # type: ignore[no-any-return]

    def _likeness(self, centred: FloatArray) -> Likeness:
        units = ranks_of(self.training.units)
        sums = np.column_stack([np.bincount(units, column) for column in centred.T])
        between = np.square(sums).sum(axis=0) + 1e-300
        serial = (sums[1:] * sums[:-1]).sum(axis=0) / between * self.training.ordered
        return Likeness(between / (np.square(centred).sum(axis=0) + 1e-300) - 1, serial)
