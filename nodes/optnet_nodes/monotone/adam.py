"""Minibatch training with Adam, for tables too large for Levenberg-Marquardt. Its time is linear in the rows."""

from dataclasses import replace

import numpy as np

import optnet
from optnet import BoolArray, FloatArray, IntArray

from .architecture import Architecture
from .objective import MOST_VALIDATED, Examples, Penalty, error_gradient
from .propagation import Pass

_FIRST_RATE = 0.005
_DECAY = 1.0
_LAST_RATE = 2e-4
_PATIENCE = 3, 150
"""The passes, and the updates, that must go by without progress before the rate is lowered."""
_FEWEST_UPDATES = 100


class Adam:
    """A network in training, stopped early on the `held` rows. With `signs`, every weight keeps its sign."""

    def __init__(
        self,
        architecture: Architecture,
        examples: Examples,
        rng: np.random.Generator,
        signs: FloatArray,
        held: BoolArray,
    ) -> None:
        self.architecture = architecture
        self.examples = examples
        self.signs = signs
        self.weights = architecture.random_weights(rng, signs)
        self.work = 0.0
        self._rng = rng
        self._held = rng.permutation(np.flatnonzero(held))[:MOST_VALIDATED]
        self._kept = np.flatnonzero(held if held.all() else ~held)
        self._batch = int(np.clip(len(self._kept) // 16, 32, 256))
        self._moments = np.zeros((2, architecture.size))
        self._updates = 0
        self._rate = _FIRST_RATE

    def state(self) -> FloatArray:
        """The weights."""
        return self.weights

    def resume(self, state: FloatArray) -> None:
        """Go on, slowly, from what another trainer learned on most of these rows."""
        weights = state[: self.architecture.size]
        self.weights, self._rate = np.where(self.signs * weights < 0, 0, weights), _LAST_RATE

    def train(self, steps: int, penalty: Penalty | None = None) -> None:
        """Pass over the rows at most `steps` times, slowing down whenever the validation error stalls."""
        validation = self.examples.take(self._held)
        best, stalled = np.inf, 0
        weights = self.weights.copy()
        self._rate = max(self._rate, 4 * _LAST_RATE)
        for _ in range(steps):
            self._epoch(weights, penalty)
            loss = self._loss(weights, validation, penalty)
            stalled = 0 if loss < 0.997 * best else stalled + 1
            if loss < best:
                best, self.weights = loss, weights.copy()
            if stalled >= _PATIENCE[0] and stalled * len(self._kept) / self._batch >= _PATIENCE[1]:
                self._rate, stalled = self._rate / 3, 0
            if self._rate < _LAST_RATE or optnet.stopping():
                break

    def validation(self) -> tuple[IntArray, float]:
        """The held rows, whose errors need no correction."""
        return self._held, 1.0

    def _loss(self, weights: FloatArray, validation: Examples, penalty: Penalty | None) -> float:
        residuals = validation.residuals(Pass(self.architecture, weights, validation.points).values)
        loss = (residuals**2).sum() / len(validation)
        if penalty:
            shortfalls = penalty.shortfalls(penalty.forward(self.architecture, weights))
            loss += penalty.mu * (shortfalls**2).sum() / penalty.points.shape[1]
        return float(loss)

    def _epoch(self, weights: FloatArray, penalty: Penalty | None) -> None:
        shuffled = self.examples.take(self._rng.permutation(self._kept))
        for batch in shuffled.split(-(-len(shuffled) // self._batch)):
            if optnet.stopping() and self._updates >= _FEWEST_UPDATES:
                return
            gradient = error_gradient(self.architecture, weights, batch)
            if penalty:
                sample = self._rng.integers(penalty.points.shape[1], size=len(batch))
                gradient += replace(penalty, points=penalty.points[:, sample]).gradient(self.architecture, weights)
            self._update(weights, gradient / len(batch) + _DECAY / len(shuffled) * weights)
            self.work += 60 + len(batch) * self.architecture.size / 10_000

    def _update(self, weights: FloatArray, gradient: FloatArray) -> None:
        mean, square = self._moments
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        self._updates += 1
        unbiased = np.sqrt(1 - 0.99**self._updates) / (1 - 0.9**self._updates)
        weights -= self._rate * unbiased * mean / (np.sqrt(square) + 1e-9)
        weights[self.signs * weights < 0] = 0
