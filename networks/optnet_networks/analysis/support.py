"""Where there is data: near a measured row, by each of several ways to measure distance."""

from functools import cached_property
from typing import Self

import numpy as np

from optnet import FloatArray, IntArray, Message

_SPACING_ROWS = 1000
_CELLS_AT_ONCE = 1 << 16
_FEWEST_AT_ONCE = 32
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

    def nearest(self, x: FloatArray, count: int, units: tuple[IntArray, IntArray] | None = None) -> "Neighbours":
        """Each point's nearest rows. Given the points' and the rows' units, those of its own unit do not count."""
        from .neighbours import keep_nearest

        rows, lengths = self._mapped
        points, shape = x @ self.transform, (len(x), min(count, len(lengths)))
        distances, found = np.empty(shape), np.empty(shape, np.int64)
        step = max(_FEWEST_AT_ONCE, _CELLS_AT_ONCE // len(lengths))
        for part in (slice(start, start + step) for start in range(0, len(x), step)):
            products = points[part] @ rows
            if units is not None:
                products[units[0][part, None] == units[1]] = 1e12
            keep_nearest(points[part], products, lengths, distances[part], found[part])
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
