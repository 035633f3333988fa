"""Sweeping one column of some rows from below its range to above it, to see what a model does."""

from typing import Self

import numpy as np

from optnet import FloatArray, Message
from optnet_nodes.regression import Model, TrainingSet

_ROWS = 20
_PLACES = np.linspace(-0.25, 1.25, 61)
"""In units of the column's range, from its lowest value."""
_ROUNDING = 1e-9


class Sweep(Message):
    """`predicted[row, step, target]` as `column`, which has `direction` 1 or -1, takes each of `values`."""

    column: str
    direction: int
    values: FloatArray
    predicted: FloatArray

    @classmethod
    def through(cls, model: Model, training: TrainingSet, column: str) -> Self:
        """Sweep a column of evenly spaced training rows."""
        table, position = training.table, training.table.index(column)
        seen = table.values[training.rows, position]
        seen = np.zeros(1) if np.isnan(seen).all() else seen
        values = np.nanmin(seen) + _PLACES * (np.nanmax(seen) - np.nanmin(seen))
        rows = training.rows[:: -(-len(training.rows) // _ROWS)]
        swept = table.values[rows.repeat(len(values))]
        swept[:, position] = np.tile(values, len(rows))
        predicted = model.predict_rows(table.replace(values=swept)).reshape(len(rows), len(values), -1)
        direction = 1 if column in training.increasing else -1
        return cls(column=column, direction=direction, values=values, predicted=predicted)

    def wrong_steps(self) -> int:
        """How often a prediction moves against the direction by more than rounding explains."""
        noise = _ROUNDING * np.abs(self.predicted).max(axis=(0, 1))
        return int((self.direction * np.diff(self.predicted, axis=1) < -noise).sum())
