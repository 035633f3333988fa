"""Levenberg-Marquardt training, with weight decay set by MacKay's evidence approximation.

The evidence needs no validation rows, and it keeps a network that is too wide from fitting the noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

import optnet
from optnet import FloatArray, IntArray

from .architecture import Architecture
from .objective import Examples, Penalty
from .propagation import Pass

_CHUNK = 1024
_STEPS_PER_ESTIMATE = 4
_LEAST_NOISE = 1e-4
_MOST_DAMPING = 1e9
_LEAST_GAIN = 1e-3


class _State(NamedTuple):
    """Weights, with their residuals and their shortfalls under the penalty."""

    weights: FloatArray
    residuals: FloatArray
    shortfalls: FloatArray


class Marquardt:
    """A network in training. With `signs`, every weight keeps the sign given for it."""

    def __init__(
        self, architecture: Architecture, examples: Examples, rng: np.random.Generator, signs: FloatArray
    ) -> None:
        self.architecture = architecture
        self.examples = examples
        self.signs = signs
        self.weights = architecture.random_weights(rng, signs)
        self.groups = _decay_groups(architecture)
        self.decay = np.ones(architecture.size)
        self.precision = np.full(architecture.outputs, 10.0)
        self.freedom = 0.0
        self.work = 0.0
        self._damping = 1.0

    def train(self, steps: int, penalty: Penalty | None = None) -> None:
        """Take at most `steps` steps, fewer once they stop paying."""
        state = self._state(self.weights, penalty)
        self._damping = min(self._damping, 1.0)
        gained = 0.0
        for step in range(1, steps + 1):
            if optnet.stopping():
                break
            curvature, gradient = self._linearize(state, penalty)
            before = self._cost(state, penalty)
            state = self._descend(state, curvature, gradient, penalty)
            self.weights = state.weights
            self.work += step_work(self.architecture, len(self.examples))
            gained += before - self._cost(state, penalty)
            if step % _STEPS_PER_ESTIMATE == 0:
                self._estimate_decay(state, curvature)
                if gained < _LEAST_GAIN * state.residuals.size:
                    break
                gained = 0.0

    def validation(self) -> tuple[IntArray, float]:
        """All rows, and the factor by which generalized cross-validation expects errors on new rows to be larger."""
        return np.arange(len(self.examples)), 1 / max(1 - self.freedom / self.examples.targets.size, 0.01)

    def _state(self, weights: FloatArray, penalty: Penalty | None) -> _State:
        residuals = self.examples.residuals(Pass(self.architecture, weights, self.examples.points).values)
        none = np.zeros((0, self.architecture.outputs, 0))
        return _State(weights, residuals, penalty.shortfalls(self.architecture, weights) if penalty else none)

    def _cost(self, state: _State, penalty: Penalty | None) -> float:
        squares = (state.residuals**2).sum(axis=1)
        if penalty:
            squares += penalty.mu * (state.shortfalls**2).sum(axis=(0, 2))
        return float(self.precision @ squares + self.decay @ state.weights**2) / 2

    def _linearize(self, state: _State, penalty: Penalty | None) -> tuple[FloatArray, FloatArray]:
        """The lower triangle of the Gauss-Newton matrix without the decay, and the cost's gradient."""
        curvature = np.zeros((self.architecture.size, self.architecture.size), order="F")
        gradient = self.decay * state.weights
        for output, precision in enumerate(self.precision):
            own = self.architecture.of_output(output)
            block = np.zeros((len(own), len(own)), order="F")
            for rows, residuals in self._rows(state, output, penalty):
                block = blas.dsyrk(precision, rows.T, beta=1.0, c=block, trans=1, lower=1, overwrite_c=1)
                gradient[own] += precision * (rows @ residuals)
            shared = len(own) - self.architecture.shapes[-1][1]
            last = slice(own[shared], own[-1] + 1)
            curvature[:shared, :shared] += block[:shared, :shared]
            curvature[last, :shared], curvature[last, last] = block[shared:, :shared], block[shared:, shared:]
        return curvature, gradient

    def _rows(self, state: _State, output: int, penalty: Penalty | None) -> Iterator[tuple[FloatArray, FloatArray]]:
        """One output's residuals and shortfalls, in chunks, after their gradients by the weights it depends on."""
        single, weights = replace(self.architecture, outputs=1), state.weights[self.architecture.of_output(output)]
        for start in range(0, len(self.examples), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            forward = Pass(single, weights, self.examples.points[:, chunk])
            yield forward.gradients(self.examples.emphasis[output, None, chunk]), state.residuals[output, chunk]
        if penalty:
            violated = np.argwhere(state.shortfalls[:, output])
            for start in range(0, len(violated), _CHUNK):
                tangent, point = violated[start : start + _CHUNK].T
                forward = Pass(single, weights, penalty.points[:, point], penalty.tangents[tangent].T)
                strength = np.full((1, 1, len(point)), np.sqrt(penalty.mu))
                rows = forward.gradients(np.zeros((1, len(point))), strength)
                yield rows, strength[0, 0] * state.shortfalls[tangent, output, point]

    def _descend(self, state: _State, curvature: FloatArray, gradient: FloatArray, penalty: Penalty | None) -> _State:
        """Raise the damping until a step lowers the cost."""
        cost = self._cost(state, penalty)
        held = (self.signs != 0) & (state.weights == 0) & (self.signs * gradient > 0)
        while self._damping < _MOST_DAMPING:
            step = self._step(curvature, gradient, held)
            if step is not None:
                trial = self._state(state.weights + step, penalty)
                if self._cost(trial, penalty) < cost:
                    self._damping /= 3
                    return trial
            self._damping = max(self._damping * 4, 0.01 * self.decay.min())
        return state

    def _step(self, curvature: FloatArray, gradient: FloatArray, held: FloatArray) -> FloatArray | None:
        """The damped Newton step. A weight that would change its sign stops at zero, and the rest make up for it."""
        step = np.zeros_like(gradient)
        pull = gradient
        for _ in range(3):
            free = ~held
            factor = _cholesky(curvature, self.decay + self._damping, free)
            if factor is None:
                return None
            step[free] = -lapack.dpotrs(factor, pull[free], lower=1)[0]
            crossed = self.signs * (self.weights + step) < 0
            if not crossed.any():
                break
            step[crossed] = -self.weights[crossed]
            held = held | crossed
            pull = gradient + blas.dsymv(1.0, curvature, step * held, lower=1)
        return step

    def _estimate_decay(self, state: _State, curvature: FloatArray) -> None:
        """MacKay's updates, from how far the data rather than the decay determines each weight."""
        free = (self.signs == 0) | (state.weights != 0)
        factor = _cholesky(curvature, self.decay, free)
        if factor is None:
            return
        determined = np.zeros(self.architecture.size)
        determined[free] = 1 - self.decay[free] * (lapack.dtrtri(factor, lower=1)[0] ** 2).sum(axis=0)
        determined = determined.clip(0, 1)
        self.freedom = float(determined.sum())
        # The small constants are a weak prior, which keeps a group from dying before the others have settled.
        decay = (np.bincount(self.groups, determined) + 0.1) / (np.bincount(self.groups, state.weights**2) + 1e-3)
        self.decay = decay[self.groups]
        spare = max(len(self.examples) - self.freedom / self.architecture.outputs, 1.0)
        self.precision = 1 / ((state.residuals**2).sum(axis=1) / spare + _LEAST_NOISE**2)


def step_work(architecture: Architecture, rows: int) -> float:
    """About how many microseconds a step takes."""
    own = len(architecture.of_output(0))
    return 150 + rows * architecture.outputs * own * (own + 90) / 70_000 + architecture.size**3 / 30_000


def _cholesky(curvature: FloatArray, diagonal: FloatArray, free: FloatArray) -> FloatArray | None:
    """The factor of the free weights' block with `diagonal` added, unless rounding has left it indefinite."""
    block = curvature.copy(order="F") if free.all() else curvature.T[free][:, free].T
    np.einsum("ii->i", block)[:] += diagonal[free]
    factor, failed = lapack.dpotrf(block, lower=1, overwrite_a=1)
    return None if failed else factor


def _decay_groups(architecture: Architecture) -> IntArray:
    """Which weights share a decay. Each input has its own, so that one without effect is switched off."""
    groups = np.zeros(architecture.size)
    layers = architecture.layers(groups)
    for depth, layer in enumerate(layers):
        layer[:, :-1], layer[:, -1] = 2 * depth, 2 * depth + 1
    architecture.direct(groups)[:] = 2 * len(layers)
    layers[0][:, :-1] = 2 * len(layers) + 1 + np.arange(architecture.inputs)
    return groups.astype(np.int64)
