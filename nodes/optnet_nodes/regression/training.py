"""The prepared rows that a regressor learns from."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from optnet import FloatArray, IntArray, Message
from optnet.message import fingerprint

from ..tables import Table
from . import splits
from .encoding import Encoding, positions
from .model import MeanModel, Model
from .problem import Estimate, RegressionProblem

FOLDS = 5


class TrainingSet(Message):
    """Checked training rows. Learn from `x`, `y` and `directions`, or pass `problem()` on to another regressor."""

    table: Table
    """The whole table, test rows included, so that nothing is copied: only `rows` may be read."""
    rows: IntArray
    encoding: Encoding
    targets: tuple[str, ...]
    units: IntArray
    """Per row, a number that it shares with the rows from which no split may part it."""
    ordered: bool = False
    increasing: tuple[str, ...] = ()
    decreasing: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    max_features: int | None = None
    split_seed: int = 0
    estimate: Estimate | None = None

    @property
    def features(self) -> tuple[str, ...]:
        """The usable columns."""
        return self.encoding.features

    @cached_property
    def identity(self) -> tuple[int, str]:
        """A key for `optnet.memo` that spares hashing the table. What is kept under it must hold on to this set."""
        table = self.table.field_values()
        return id(table.pop("values")), fingerprint(self.field_values() | {"table": table})

    @cached_property
    def x(self) -> FloatArray:
        """The encoded features: standardized, finite, C-contiguous. Never write to it."""
        return self.encoding.encode(self.table, self.rows)

    @cached_property
    def y(self) -> FloatArray:
        """A column per target, in its own units."""
        return self.table.values[np.ix_(self.rows, positions(self.table, self.targets))]

    @cached_property
    def directions(self) -> IntArray:
        """Per column of `x`: 1 for increasing, -1 for decreasing, 0 for free."""
        if not self.increasing and not self.decreasing:
            return np.zeros(len(self.encoding.center), np.int64)
        signs = dict.fromkeys(self.increasing, 1) | dict.fromkeys(self.decreasing, -1)
        return np.array([signs.get(name, 0) for name in self.features], np.int64)[self.encoding.owners]

    @cached_property
    def target_weights(self) -> FloatArray:
        """Weights that make each target's error count alike, whatever its unit. One target's weight is 1."""
        spread = self.y.std(axis=0)
        spread = np.where(spread > 0, spread, 1.0)
        return np.asarray(spread.mean() / spread / len(spread))

    def error(self, residuals: FloatArray) -> float:
        """The mean absolute error of residuals with a column per target, by `target_weights`."""
        return float(np.abs(residuals).mean(axis=0) @ self.target_weights)

    def residuals(self, model: Model, held: IntArray) -> FloatArray:
        """Measured less predicted, at some positions among the rows."""
        return np.asarray(self.y[held] - model.predict_rows(self.table, self.rows[held]))

    def folds(self, count: int = FOLDS) -> list[tuple[IntArray, IntArray]]:
        """Positions to learn from and to validate on. They respect repeats, groups and time."""
        return splits.folds(self._parts(), count, self.ordered)

    def holdout(self, share: float = 0.5) -> tuple[IntArray, IntArray]:
        """One such split, with about this share of the rows to validate on."""
        held = splits.last_share(self._parts(), share)
        return np.flatnonzero(~held), np.flatnonzero(held)

    def _parts(self) -> IntArray:
        """The units; or single rows where all are one unit, as in a fold of two groups, and must still be split."""
        return self.units if np.ptp(self.units) else np.arange(len(self.units))

    def estimate_splits(self) -> list[tuple[IntArray, IntArray]]:
        """The splits that `estimate` asks for."""
        return [self.holdout()] if self.estimate == "validation" else self.folds()

    def take(self, kept: IntArray) -> Self:
        """Some positions among the rows, with the encoding learned anew from them alone."""
        rows = self.rows[kept]
        return self.replace(rows=rows, units=self.units[kept], encoding=Encoding.learn(self.table, self.features, rows))

    def only(self, features: Sequence[str]) -> Self:
        """The same rows with fewer features."""
        return self.replace(encoding=self.encoding.only(features))

    def mean_model(self) -> MeanModel:
        """The model that uses no feature."""
        return MeanModel(encoding=self.encoding.only(()), targets=self.targets, mean=self.y.mean(axis=0))

    def extract(self, kept: IntArray | slice = slice(None)) -> Table:
        """The features and targets of the rows, or of some positions among them, as a table of their own."""
        names = (*self.features, *self.targets)
        return Table(
            names=names,
            values=self.table.values[np.ix_(self.rows[kept], positions(self.table, names))],
            levels={name: self.table.levels[name] for name in self.encoding.levels},
            dates=self.encoding.dates,
        )

    def problem(self, **changes: Any) -> RegressionProblem:
        """These rows and features alone, as a request to another regressor that keeps no rows back."""
        kept = {
            field: tuple(name for name in getattr(self, field) if name in self.features)
            for field in ("increasing", "decreasing", "include")
        }
        given = {
            "data": self.extract(),
            "target": self.targets,
            "features": self.features,
            "test_fraction": 0,
            "group": self.units,
            "ordered": self.ordered,
            "split_seed": self.split_seed,
        }
        return RegressionProblem.model_validate(given | kept | changes)
