"""A network's residuals and its shortfalls under the penalty, and their Gauss-Newton approximation.

The Gauss-Newton matrix of many residuals is sketched: their gradients are added up in a few buckets per weight, with
random signs. That is right on average and, unlike a sample of the rows, misses no rare one. The gradient is exact.
"""

import numpy as np

from optnet import FloatArray

from .activation import Reals
from .architecture import Architecture
from .objective import Examples, Penalty
from .propagation import Pass

BUCKETS_PER_WEIGHT = 4
_MOST_SINGLE_CURVATURE = 1e6
"""Above this, rounding in single precision would drown the weight decay."""
_SIGN_OFFSETS = 4096
_VECTOR = 64


class Residuals:
    """`squared_errors` has each output's sum of squares at the latest weights, and `squares` adds the penalty's."""

    def __init__(
        self, architecture: Architecture, weights: FloatArray, examples: Examples, penalty: Penalty | None
    ) -> None:
        self._architecture, self._examples, self._penalty = architecture, examples, penalty
        self._forward = Pass(architecture, weights, examples.points)
        self._penalized = penalty and penalty.forward(architecture, weights)
        self._buckets = _VECTOR * (1 + BUCKETS_PER_WEIGHT * architecture.size // _VECTOR)
        # Outputs share buckets too, as far as the rows are enough to fill them.
        groups = min(architecture.outputs, -(-self._buckets // len(examples)))
        self._groups = [
            examples.emphasis * (np.arange(architecture.outputs) % groups == group)[:, None] for group in range(groups)
        ]
        self._signs: Reals | None = None
        self.move(weights)

    def move(self, weights: FloatArray) -> None:
        """Measure at other weights."""
        self._weights = weights
        self._residuals = self._examples.residuals(self._forward.move(weights).values)
        self.squares = self.squared_errors = np.vecdot(self._residuals, self._residuals)
        if self._penalty and self._penalized:
            self._shortfalls = self._penalty.shortfalls(self._penalized.move(weights))
            self.squares = self.squares + self._penalty.mu * np.vecdot(self._shortfalls, self._shortfalls).sum(axis=0)

    def linearized(self, precision: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """The Gauss-Newton matrix and the gradient of half the `squares`, each times its output's precision."""
        factors = precision.astype(np.float32)[:, None]
        gradient = self._forward.gradient(self._residuals * self._examples.emphasis * factors)
        scales = np.sqrt(factors) * self._random_signs(rng)
        buckets = min(len(self._examples), self._buckets)
        parts = [self._forward.gradients(buckets, emphasis * scales) for emphasis in self._groups]
        if self._penalty and self._shortfalls.any():
            rows, pull = self._violations(self._penalty, factors, rng)
            parts.append(rows)
            gradient += pull
        sketch = np.hstack(parts) if len(parts) > 1 else parts[0]
        if self._penalty or precision.max() * len(self._examples) > _MOST_SINGLE_CURVATURE:
            sketch = sketch.astype(np.float64)
        return np.dot(sketch, sketch.T).astype(np.float64, copy=False), gradient

    def _violations(self, penalty: Penalty, factors: Reals, rng: np.random.Generator) -> tuple[Reals, Reals]:
        """The sketch and the gradient of the penalty, from only the slopes that fall short."""
        tangent, output, point = np.unravel_index(np.flatnonzero(self._shortfalls < 0), self._shortfalls.shape)
        forward = Pass(self._architecture, self._weights, penalty.points[:, point], penalty.tangents[tangent].T)
        by_value, by_slope = np.zeros_like(forward.values), np.zeros_like(forward.slopes)
        strength = np.sqrt(penalty.mu * factors[output, 0]) * _signs(len(point), rng)
        by_slope[0, output, np.arange(len(point))] = strength
        sketch = forward.gradients(min(len(point), self._buckets), by_value, by_slope)
        pulls = strength * self._shortfalls[tangent, output, point]
        return sketch, sketch @ pulls if len(point) <= self._buckets else forward.gradient(by_value, by_slope * pulls)

    def _random_signs(self, rng: np.random.Generator) -> Reals:
        """One per residual: a new stretch of the same draws each time, which is far quicker than new draws."""
        count = self._residuals.size
        if self._signs is None:
            self._signs = _signs(count + _SIGN_OFFSETS, rng)
        return self._signs[int(rng.random() * _SIGN_OFFSETS) :][:count].reshape(self._residuals.shape)


def _signs(count: int, rng: np.random.Generator) -> Reals:
    return np.asarray(np.copysign(np.float32(1), rng.random(count, np.float32) - 0.5))
