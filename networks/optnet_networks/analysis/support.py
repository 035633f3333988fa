"""Where there is data: near a measured row, by each of several ways to measure distance."""

from functools import cached_property
from typing import Self

import numpy as np

from optnet import FloatArray, IntArray, Message

_SPACING_ROWS = 1000
_CELLS_AT_ONCE = 1 << 20
_LEAST_RADIUS = 0.25
"""In standard deviations: however dense the rows, the models are trusted this far."""
_THINNEST = 0.02
"""Directions in which the rows spread less, in standard deviations, count as this wide."""


class Metric(Message):
    """Measured rows under a linear map of the encoded inputs."""

    transform: FloatArray
    rows: FloatArray
    """Encoded, before the map."""

    @cached_property
    def _mapped(self) -> tuple[FloatArray, FloatArray]:
        mapped = self.rows @ self.transform
        return -2 * np.ascontiguousarray(mapped.T), (mapped**2).sum(axis=1)

    def squares(self, x: FloatArray) -> FloatArray:
        """The squared distance from each point to each row."""
        rows, lengths = self._mapped
        points = x @ self.transform
        squares = points @ rows
        squares += lengths
        squares += (points**2).sum(axis=1)[:, None]
        return squares

    def nearest(self, x: FloatArray, count: int, units: tuple[IntArray, IntArray] | None = None) -> "Neighbours":
        """Each point's nearest rows. Given the points' and the rows' units, those of its own unit do not count."""
        count = min(count, len(self.rows))
        step = max(1, _CELLS_AT_ONCE // len(self.rows))
        distances, found = np.empty((len(x), count)), np.empty((len(x), count), np.int64)
        for part in (slice(start, start + step) for start in range(0, len(x), step)):
            squares = self.squares(x[part])
            if units is not None:
                squares[units[0][part, None] == units[1]] = 1e12
            some = squares.argmin(axis=1)[:, None] if count == 1 else np.argpartition(squares, count - 1)[:, :count]
            each = np.arange(len(some))[:, None]
            found[part] = some[each, np.argsort(squares[each, some], kind="stable")]
            distances[part] = np.sqrt(np.maximum(squares[each, found[part]], 0))
        return distances, found


Neighbours = tuple[FloatArray, IntArray]
"""Distances and rows, nearest first."""


class Support(Message):
    """The region within each metric's radius of some row."""

    metrics: tuple[Metric, ...]
    radii: FloatArray

    @classmethod
    def around(cls, rows: FloatArray, units: IntArray, relevance: FloatArray) -> Self:
        """Plain distance finds far corners, whitened distance broken correlations, and weighted distance holes."""
        variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(rows.T, bias=True)))
        whitening = directions / np.sqrt(np.maximum(variances, _THINNEST**2))
        metrics = [
            Metric(transform=each, rows=rows) for each in (np.eye(len(relevance)), whitening, np.diag(relevance))
        ]
        sample = slice(None, None, 1 + len(rows) // _SPACING_ROWS)
        radii = []
        for metric in metrics:
            distances, _ = metric.nearest(rows[sample], min(5, len(np.unique(units)) - 1), (units[sample], units))
            radii.append(max(np.quantile(distances[:, 0], 0.95), np.median(distances[:, -1]), _LEAST_RADIUS))
        return cls(metrics=tuple(metrics), radii=np.array(radii))

    def remoteness(self, x: FloatArray) -> FloatArray:
        """How far each point is from the rows, where 1 is as far as rows usually get from each other."""
        distances = np.column_stack([metric.nearest(x, 1)[0] for metric in self.metrics])
        return np.asarray((distances / self.radii).max(axis=1))
