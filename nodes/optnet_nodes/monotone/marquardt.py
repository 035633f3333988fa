"""Levenberg-Marquardt training, with weight decay set by MacKay's evidence approximation.

The evidence needs no validation rows, and it keeps a network that is too wide from fitting the noise.
"""

from dataclasses import replace

import numpy as np

import optnet
from optnet import FloatArray, IntArray

from .architecture import Architecture
from .newton import bounded_step, inverse_diagonal
from .objective import MOST_VALIDATED, Examples, Penalty
from .residuals import BUCKETS_PER_WEIGHT, Residuals

_STEPS_PER_ESTIMATE = 4
_LEAST_GAIN = 5e-4
"""Training ends when the steps between two estimates lower the cost by less than this per residual."""
_GAIN_BY_CHANCE = 4
"""And by so much more, times the share of the variance that is noise: late steps on noisy rows fit the noise."""
_LEAST_NOISE = 1e-4
_CAUTION = 1.4
"""How many times each degree of freedom counts, since a nonlinear fit uses more than its linearization shows."""
_MOST_POOLING = 5
"""A quiet output counts as up to this much noisier, or it would take the shared units for itself."""
_LEANING = 2.0
_MOST_DAMPING = 1e9
_STEP_SHARES = (1, 0.5, 0.2, 0.05)
"""A step that is too long is shortened first, which costs far less than a new one with more damping."""
_MOST_STEP_WORK = 14_000
_FIRST_ROWS, _FIRST_RESIDUALS_PER_WEIGHT = 3000, 30
"""What a network starts on, if the table is twice as long. That comes close to the optimum of all rows."""


class Marquardt:
    """A network in training, whose weights keep their `signs`."""

    def __init__(
        self, architecture: Architecture, examples: Examples, rng: np.random.Generator, signs: FloatArray
    ) -> None:
        self.architecture = architecture
        self.examples = examples
        self.weights = architecture.random_weights(rng, signs)
        self.work = 0.0
        self._rng = rng
        self._signs = signs
        self._groups = _decay_groups(architecture)
        self._decay = np.ones(architecture.size)
        self._precision = np.full(architecture.outputs, 10.0)
        self._freedom = 0.0
        self._damping = 1.0
        self._begun = False

    def state(self) -> FloatArray:
        """The weights, then their decays and the outputs' precisions."""
        return np.concatenate([self.weights, self._decay, self._precision])

    def resume(self, state: FloatArray) -> None:
        """Go on from what another trainer learned on most of these rows."""
        self.weights, decay, precision = np.split(state.copy(), [self.architecture.size, 2 * self.architecture.size])
        self.weights[self._signs * self.weights < 0] = 0
        if len(decay):
            self._decay, self._precision, self._begun = decay, precision, True

    def train(self, steps: int, penalty: Penalty | None = None) -> None:
        """Take at most `steps` steps, fewer once they stop paying, and few over a long table."""
        rows = len(self.examples)
        first = max(_FIRST_ROWS, _FIRST_RESIDUALS_PER_WEIGHT * self.architecture.size // self.architecture.outputs)
        if rows > 2 * first:
            if not self._begun:
                self._iterate(self.examples.take(self._rng.choice(rows, first, replace=False)), steps, penalty)
            steps = 0 if optnet.stopping() else max(_STEPS_PER_ESTIMATE, steps // 4)
        self._iterate(self.examples, steps, penalty)
        self._begun = True

    def validation(self) -> tuple[IntArray, float]:
        """The rows to measure errors on, and the factor by which generalized cross-validation raises them."""
        used = _CAUTION * self._freedom / self.examples.targets.size
        return np.arange(0, len(self.examples), 1 + len(self.examples) // MOST_VALIDATED), 1 / max(1 - used, 0.01)

    def _iterate(self, examples: Examples, steps: int, penalty: Penalty | None) -> None:
        if penalty:  # as if every example had its own point, as in the paper
            penalty = replace(penalty, mu=penalty.mu * max(1, len(examples) / penalty.points.shape[1]))
        residuals = Residuals(self.architecture, self.weights, examples, penalty)
        work = step_work(self.architecture, len(examples)) * (2 if penalty else 1)
        self._damping = min(self._damping, 1.0)
        gained = 0.0
        for step in range(1, steps + 1):
            curvature, gradient = residuals.linearized(self._precision, self._rng)
            gained += self._descend(residuals, curvature, gradient + self._decay * self.weights)
            self.work += work
            if step % _STEPS_PER_ESTIMATE == 0:
                self._estimate_decay(curvature)
                settled = self._estimate_noise(residuals.squared_errors, len(examples))
                least = _LEAST_GAIN * examples.targets.size + _GAIN_BY_CHANCE / self._precision.max()
                if (settled and gained < least) or optnet.stopping():
                    return
                gained = 0.0

    def _cost(self, residuals: Residuals, weights: FloatArray) -> float:
        return float(self._precision.dot(residuals.squares) + self._decay.dot(weights * weights)) / 2

    def _descend(self, residuals: Residuals, curvature: FloatArray, gradient: FloatArray) -> float:
        """Raise the damping until a step lowers the cost, and say by how much."""
        cost = self._cost(residuals, self.weights)
        while True:
            step = bounded_step(curvature, self._decay + self._damping, gradient, self.weights, self._signs)
            if step is not None:
                for share in _STEP_SHARES:
                    trial = self.weights + share * step
                    residuals.move(trial)
                    if (gain := cost - self._cost(residuals, trial)) > 0:
                        self.weights, self._damping = trial, self._damping / 2 if share == 1 else self._raised(1.5)
                        return gain
            if self._damping > _MOST_DAMPING * self._precision.max():
                residuals.move(self.weights)
                return 0.0
            self._damping = self._raised(8)

    def _raised(self, factor: float) -> float:
        return float(max(self._damping * factor, 0.01 * self._decay.min()))

    def _estimate_decay(self, curvature: FloatArray) -> None:
        """MacKay's update, from how far the data determine each weight."""
        free = np.flatnonzero((self._signs == 0) | (self.weights != 0))
        variances = inverse_diagonal(curvature, self._decay, free)
        if variances is not None:
            determined = np.zeros(self.architecture.size)
            determined[free] = np.maximum(1 - self._decay[free] * variances, 0)
            self._freedom = float(determined.sum())
            self._decay = self._group_decays(determined, self.weights)[self._groups]

    def _estimate_noise(self, squared_errors: FloatArray, rows: int) -> bool:
        """True if it stayed as it was."""
        before = self._precision
        noise = squared_errors.astype(np.float64) / max(rows - self._freedom / len(before), 1.0)
        pooled = np.minimum(np.maximum(noise, noise.sum() / len(noise)), _MOST_POOLING * noise)
        self._precision = 1 / (pooled + _LEAST_NOISE**2)
        return bool((np.abs(self._precision - before) <= 0.1 * before).all())

    def _group_decays(self, determined: FloatArray, weights: FloatArray) -> FloatArray:
        # The small constants are a weak prior, which keeps a group from dying before the others have settled.
        counts, squares = np.bincount(self._groups, determined) + 0.1, np.bincount(self._groups, weights**2) + 1e-3
        # An input's few weights say little about its decay, so each leans on the inputs' typical one.
        inputs = slice(-self.architecture.inputs, None)
        typical = np.exp(np.log(counts[inputs] / squares[inputs]).sum() / self.architecture.inputs)
        counts[inputs] += _LEANING
        squares[inputs] += _LEANING / typical
        return np.asarray(counts / squares)


def step_work(architecture: Architecture, rows: int) -> float:
    """About how many microseconds a step takes."""
    size = architecture.size
    buckets = min(rows * architecture.outputs, BUCKETS_PER_WEIGHT * size)
    return 100 + rows * size / 2500 + buckets * size**2 / 70_000 + size**3 / 25_000


def suits_marquardt(architecture: Architecture, rows: int) -> bool:
    """Whether the network is small enough for quick steps."""
    return step_work(architecture, min(rows, _FIRST_ROWS)) <= _MOST_STEP_WORK


def _decay_groups(architecture: Architecture) -> IntArray:
    """Which weights share a decay. Each input has its own, so that one without effect is switched off."""
    groups = np.zeros(architecture.size)
    layers = architecture.layers(groups)
    for depth, layer in enumerate(layers):
        layer[:, :-1], layer[:, -1] = 2 * depth, 2 * depth + 1
    architecture.direct(groups)[:] = 2 * len(layers)
    layers[0][:, :-1] = 2 * len(layers) + 1 + np.arange(architecture.inputs)
    return groups.astype(np.int64)
