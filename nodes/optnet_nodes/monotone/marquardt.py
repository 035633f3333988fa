"""Levenberg-Marquardt training, with weight decay set by MacKay's evidence approximation.

The evidence needs no validation rows, and it keeps a network that is too wide from fitting the noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

import optnet
from optnet import BoolArray, FloatArray, IntArray

from .architecture import Architecture
from .objective import MOST_VALIDATED, Examples, Penalty
from .propagation import Pass

_CHUNK = 1024
_STEPS_PER_ESTIMATE = 4
_LEAST_GAIN = 5e-4
"""Training ends when the steps between two estimates lower the cost by less than this per residual."""
_LEAST_NOISE = 1e-4
_CAUTION = 1.4
"""How many times each degree of freedom counts, since a nonlinear fit uses more than its linearization shows."""
_MOST_POOLING = 5
"""A quiet output counts as up to this much noisier, or it would take the shared units for itself."""
_LEANING = 2.0
_MOST_DAMPING = 1e9
_MOST_STEP_WORK = 30_000
_RESIDUALS_PER_WEIGHT = 30


class _State(NamedTuple):
    """Weights, with their residuals and their shortfalls under the penalty."""

    weights: FloatArray
    residuals: FloatArray
    shortfalls: FloatArray


class Marquardt:
    """A network in training, whose weights keep their `signs`. It comes close on `first_rows` of the examples."""

    def __init__(
        self,
        architecture: Architecture,
        examples: Examples,
        rng: np.random.Generator,
        signs: FloatArray,
        first_rows: int,
    ) -> None:
        self.architecture = architecture
        self.weights = architecture.random_weights(rng, signs)
        self.work = 0.0
        self._everything = examples
        self._share = first_rows / len(examples)
        self.examples = examples.take(rng.permutation(len(examples))[:first_rows]) if self._share < 1 else examples
        self._signs = signs
        self._groups = _decay_groups(architecture)
        self._decay = np.ones(architecture.size)
        self._precision = np.full(architecture.outputs, 10.0)
        self._freedom = 0.0
        self._damping = 1.0

    def train(self, steps: int, penalty: Penalty | None = None) -> None:
        """Take at most `steps` steps, fewer once they stop paying, and few over a long table."""
        if self.examples is not self._everything:
            self._iterate(steps, penalty)
            self.examples, steps = self._everything, 0
        if self._share == 1 or not optnet.stopping():
            self._iterate(max(_STEPS_PER_ESTIMATE, round(steps * self._share)), penalty)

    def validation(self) -> tuple[IntArray, float]:
        """The rows to measure errors on, and the factor by which generalized cross-validation raises them."""
        used = _CAUTION * self._freedom / self.examples.targets.size
        return np.arange(0, len(self.examples), 1 + len(self.examples) // MOST_VALIDATED), 1 / max(1 - used, 0.01)

    def _iterate(self, steps: int, penalty: Penalty | None) -> None:
        if penalty:  # as if every example had its own point, as in the paper
            penalty = replace(penalty, mu=penalty.mu * max(1, len(self.examples) / penalty.points.shape[1]))
        state = self._state(self.weights, penalty)
        self._damping = min(self._damping, 1.0)
        gained = 0.0
        for step in range(1, steps + 1):
            curvature, gradient = self._linearize(state, penalty)
            state, gain = self._descend(state, curvature, gradient, penalty)
            self.weights = state.weights
            self.work += step_work(self.architecture, len(self.examples)) * (1.5 if penalty else 1)
            gained += gain
            if self._share < 1 and optnet.stopping():
                return
            if step % _STEPS_PER_ESTIMATE == 0:
                settled = self._estimate_decay(state, curvature)
                if (settled and gained < _LEAST_GAIN * state.residuals.size) or optnet.stopping():
                    return
                gained = 0.0

    def _state(self, weights: FloatArray, penalty: Penalty | None) -> _State:
        residuals = self.examples.residuals(Pass(self.architecture, weights, self.examples.points).values)
        none = np.zeros((0, self.architecture.outputs, 0))
        return _State(weights, residuals, penalty.shortfalls(self.architecture, weights) if penalty else none)

    def _cost(self, state: _State, penalty: Penalty | None) -> float:
        squares = (state.residuals**2).sum(axis=1)
        if penalty:
            squares += penalty.mu * (state.shortfalls**2).sum(axis=(0, 2))
        return float(self._precision @ squares + self._decay @ state.weights**2) / 2

    def _linearize(self, state: _State, penalty: Penalty | None) -> tuple[FloatArray, FloatArray]:
        """The lower triangle of the Gauss-Newton matrix without the decay, and the cost's gradient."""
        curvature = np.zeros((self.architecture.size, self.architecture.size), order="F")
        gradient = self._decay * state.weights
        for output, (own, precision) in enumerate(zip(self.architecture.by_output, self._precision, strict=True)):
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
        single, weights = self.architecture.single, state.weights[self.architecture.by_output[output]]
        for start in range(0, len(self.examples), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            forward = Pass(single, weights, self.examples.points[:, chunk])
            yield forward.gradients(self.examples.emphasis[output, None, chunk]), state.residuals[output, chunk]
        if penalty:
            violated = np.argwhere(state.shortfalls[:, output])
            for start in range(0, len(violated), _CHUNK):
                tangent, point = violated[start : start + _CHUNK].T
                forward = Pass(single, weights, penalty.points[:, point], penalty.tangents[tangent].T)
                strength = np.sqrt(penalty.mu)
                rows = forward.gradients(np.zeros((1, len(point))), np.full((1, 1, len(point)), strength))
                yield rows, strength * state.shortfalls[tangent, output, point]

    def _descend(
        self, state: _State, curvature: FloatArray, gradient: FloatArray, penalty: Penalty | None
    ) -> tuple[_State, float]:
        """Raise the damping until a step lowers the cost, and say by how much."""
        cost = self._cost(state, penalty)
        held = (self._signs != 0) & (state.weights == 0) & (self._signs * gradient > 0)
        while self._damping < _MOST_DAMPING * self._precision.max():
            step = self._step(curvature, gradient, held)
            if step is not None:
                trial = self._state(state.weights + step, penalty)
                if (gain := cost - self._cost(trial, penalty)) > 0:
                    self._damping /= 3
                    return trial, gain
            self._damping = max(self._damping * 4, 0.01 * self._decay.min())
        return state, 0.0

    def _step(self, curvature: FloatArray, gradient: FloatArray, held: BoolArray) -> FloatArray | None:
        """The damped Newton step. A weight that would change its sign stops at zero, and the rest make up for it."""
        step = np.zeros_like(gradient)
        pull = gradient
        for _ in range(3):
            free = ~held
            factor = _cholesky(curvature, self._decay + self._damping, free)
            if factor is None:
                return None
            step[free] = -lapack.dpotrs(factor, pull[free], lower=1)[0]
            crossed = self._signs * (self.weights + step) < 0
            if not crossed.any():
                break
            step[crossed] = -self.weights[crossed]
            held = held | crossed
            pull = gradient + blas.dsymv(1.0, curvature, step * held, lower=1)
        return step

    def _estimate_decay(self, state: _State, curvature: FloatArray) -> bool:
        """MacKay's updates, from how far the data determine each weight. True if the noise stayed as it was."""
        free = (self._signs == 0) | (state.weights != 0)
        factor = _cholesky(curvature, self._decay, free)
        if factor is not None:
            determined = np.zeros(self.architecture.size)
            determined[free] = 1 - self._decay[free] * (lapack.dtrtri(factor, lower=1)[0] ** 2).sum(axis=0)
            determined = determined.clip(0, 1)
            self._freedom = float(determined.sum())
            self._decay = self._group_decays(determined, state.weights)[self._groups]
        spare = max(len(self.examples) - self._freedom / self.architecture.outputs, 1.0)
        before = self._precision
        noise = (state.residuals**2).sum(axis=1) / spare
        self._precision = 1 / (np.clip(noise.mean(), noise, _MOST_POOLING * noise) + _LEAST_NOISE**2)
        return bool(np.allclose(self._precision, before, rtol=0.1))

    def _group_decays(self, determined: FloatArray, weights: FloatArray) -> FloatArray:
        # The small constants are a weak prior, which keeps a group from dying before the others have settled.
        counts, squares = np.bincount(self._groups, determined) + 0.1, np.bincount(self._groups, weights**2) + 1e-3
        # An input's few weights say little about its decay, so each leans on the inputs' typical one.
        inputs = slice(-self.architecture.inputs, None)
        typical = np.exp(np.log(counts[inputs] / squares[inputs]).mean())
        counts[inputs] += _LEANING
        squares[inputs] += _LEANING / typical
        return np.asarray(counts / squares)


def step_work(architecture: Architecture, rows: int) -> float:
    """About how many microseconds a step takes."""
    own = architecture.single.size
    return 200 + architecture.outputs * (100 + rows * own * (own + 150) / 50_000) + architecture.size**3 / 15_000


def affordable_rows(architecture: Architecture, rows: int) -> int:
    """How many of the rows a quick step can take: all, or enough to come close to the optimum of all, or else 0."""
    fixed = step_work(architecture, 0)
    most = int((_MOST_STEP_WORK - fixed) / (step_work(architecture, 1) - fixed))
    return min(most, rows) if most >= min(rows, _RESIDUALS_PER_WEIGHT * architecture.size / architecture.outputs) else 0


def _cholesky(curvature: FloatArray, diagonal: FloatArray, free: BoolArray) -> FloatArray | None:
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
