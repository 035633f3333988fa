"""What training minimizes: the squared error, plus the paper's penalty on slopes of the wrong sign."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from optnet import FloatArray, IntArray

from .architecture import Architecture
from .propagation import Pass

MOST_VALIDATED = 10_000
"""The most examples on which an error is measured."""


@dataclass(frozen=True)
class Examples:
    """Standardized points and targets, one column per example. A residual counts times its `emphasis`."""

    points: FloatArray
    targets: FloatArray
    emphasis: FloatArray

    def __len__(self) -> int:
        return int(self.points.shape[1])

    def take(self, chosen: IntArray | slice) -> "Examples":
        return Examples(self.points[:, chosen], self.targets[:, chosen], self.emphasis[:, chosen])

    def residuals(self, values: FloatArray) -> FloatArray:
        return (values - self.targets) * self.emphasis


@dataclass(frozen=True)
class Penalty:
    """`mu / 2 * min(0, J - margin)^2`, summed over some points, every output and the inputs with a direction."""

    points: FloatArray
    directions: IntArray
    mu: float
    margin: float

    @cached_property
    def tangents(self) -> FloatArray:
        return rising_tangents(self.directions)

    def shortfalls(self, architecture: Architecture, weights: FloatArray) -> FloatArray:
        """`min(0, J - margin)` as (tangents, outputs, points)."""
        return np.minimum(Pass(architecture, weights, self.points, self.tangents).slopes - self.margin, 0)

    def gradient(self, architecture: Architecture, weights: FloatArray) -> FloatArray:
        forward = Pass(architecture, weights, self.points, self.tangents)
        return forward.gradient(np.zeros_like(forward.values), self.mu * np.minimum(forward.slopes - self.margin, 0))


def rising_tangents(directions: IntArray) -> FloatArray:
    """A unit vector for each input with a direction, pointing the way in which the outputs must rise."""
    directed = np.flatnonzero(directions)
    return np.asarray(directions * (directed[:, None] == np.arange(len(directions))), np.float64)[:, :, None]


def error_gradient(architecture: Architecture, weights: FloatArray, examples: Examples) -> FloatArray:
    """The gradient of half the squared residuals, by back-propagation."""
    forward = Pass(architecture, weights, examples.points)
    return forward.gradient(examples.residuals(forward.values) * examples.emphasis)
