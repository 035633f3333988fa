"""What training minimizes: the squared error, plus the paper's penalty on slopes of the wrong sign."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optnet import FloatArray, IntArray

from .activation import Reals
from .architecture import Architecture
from .propagation import Pass

MOST_VALIDATED = 10_000
"""The most examples on which an error is measured."""


@dataclass(frozen=True)
class Examples:
    """Standardized points and targets, one column per example. A residual counts times its `emphasis`."""

    points: Reals
    targets: Reals
    emphasis: Reals

    def __len__(self) -> int:
        return int(self.points.shape[1])

    def take(self, chosen: IntArray) -> "Examples":
        return Examples(*(part.take(chosen, axis=1) for part in (self.points, self.targets, self.emphasis)))

    def split(self, count: int) -> Iterator["Examples"]:
        parts = (np.array_split(part, count, axis=1) for part in (self.points, self.targets, self.emphasis))
        return map(Examples, *parts)

    def residuals(self, values: Reals) -> Reals:
        return np.asarray((values - self.targets) * self.emphasis)


@dataclass(frozen=True)
class Penalty:
    """`mu / 2 * min(0, J - margin)^2`, summed over some points, every output and the inputs with a direction."""

    points: Reals
    directions: IntArray
    mu: float
    margin: float

    @cached_property
    def tangents(self) -> FloatArray:
        return rising_tangents(self.directions)

    def forward(self, architecture: Architecture, weights: FloatArray) -> Pass:
        return Pass(architecture, weights, self.points, self.tangents)

    def shortfalls(self, forward: Pass) -> Reals:
        """`min(0, J - margin)` as (tangents, outputs, points)."""
        return np.minimum(forward.slopes - self.margin, 0)

    def gradient(self, architecture: Architecture, weights: FloatArray) -> Reals:
        forward = self.forward(architecture, weights)
        return forward.gradient(np.zeros_like(forward.values), self.mu * self.shortfalls(forward))


def as_columns(rows: FloatArray) -> Reals:
    """A column per row, in single precision: training runs twice as fast, and errs far less than any data."""
    return np.ascontiguousarray(rows.T, np.float32)


def rising_tangents(directions: IntArray) -> FloatArray:
    """A unit vector for each input with a direction, pointing the way in which the outputs must rise."""
    directed = np.flatnonzero(directions)
    return np.asarray(directions * (directed[:, None] == np.arange(len(directions))), np.float64)[:, :, None]


def error_gradient(architecture: Architecture, weights: FloatArray, examples: Examples) -> FloatArray:
    """The gradient of half the squared residuals, by back-propagation."""
    forward = Pass(architecture, weights, examples.points)
    return forward.gradient(examples.residuals(forward.values) * examples.emphasis)
