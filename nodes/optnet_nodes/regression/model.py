"""What every fitted model offers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from optnet import FloatArray, Grid, IntArray, Message
from optnet.result import Block

from ..tables import Table, read_table
from .encoding import Encoding

_ROWS_AT_ONCE = 8192


class Model(Message):
    """A fitted model. A subclass adds its parameters as fields, and implements `predict_encoded`."""

    encoding: Encoding
    targets: tuple[str, ...]

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that the model reads."""
        return self.encoding.features

    def predict_encoded(self, x: FloatArray) -> FloatArray:
        """From rows as `encoding` gives them to a column per target, in the targets' own units."""
        raise NotImplementedError

    def predict_rows(self, table: Table, rows: IntArray | None = None) -> FloatArray:
        """Predict a table, or some of its rows, always with a column per target."""
        rows = np.arange(len(table.values)) if rows is None else rows
        predicted = np.empty((len(rows), len(self.targets)))
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            predicted[part] = self.predict_encoded(self.encoding.encode(table, rows[part]))
        return predicted

    def predict(self, table: Any) -> FloatArray:
        """Predict a path's or a data frame's rows: a vector, or with several targets a column for each."""
        predicted = self.predict_rows(read_table(table, self.encoding.kinds))
        return predicted[:, 0] if len(self.targets) == 1 else predicted

    def predictions(self, source: Any) -> Grid:
        """The predictions under the targets' names, as `optnet predict` prints them."""
        return Grid(self.targets, self.predict_rows(read_table(source, self.encoding.kinds)).tolist())

    def describe(self) -> str:
        """The model in a few words."""
        return type(self).__name__

    def details(self) -> Sequence[Block]:
        """What a summary shows of the model, such as its coefficients."""
        return []

    def to_json(self) -> dict[str, Any]:
        """A description; the parameters are in the run folder."""
        return {
            "type": type(self).__name__,
            "description": self.describe(),
            "features": list(self.features),
            "targets": list(self.targets),
        }


class MeanModel(Model):
    """Predicts the training rows' mean."""

    mean: FloatArray

    def predict_encoded(self, x: FloatArray) -> FloatArray:
        return np.tile(self.mean, (len(x), 1))

    def describe(self) -> str:
        return "the mean of the target"
