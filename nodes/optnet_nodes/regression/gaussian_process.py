"""Gaussian process regression with a length scale per input (automatic relevance determination)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

import optnet
from optnet import FloatArray, Grid, Message
from optnet.result import Block

from .marginal_likelihood import Kernel, Tuned, correlation, tuned
from .model import Model
from .regressor import Regressor
from .result import RegressionResult
from .training import TrainingSet

_STRETCHES: dict[Kernel, float] = {"squared-exponential": 1.8, "matern-3/2": 0.6}
"""From the middle kernel's inverse lengths to about those of the others."""
_CELLS_AT_ONCE = 1 << 16
_ROWS_AT_ONCE = 512
_ROWS_PER_SETTING = 20
_NEGLIGIBLE = 1e-3
"""A row that the centers explain to this share of the noise's variance need not be one."""


class Posterior(Message):
    """One target's prediction: `mean + correlations with the centers @ weights`."""

    kernel: Kernel
    inverse_lengths: FloatArray
    centers: FloatArray
    """Encoded rows, times `inverse_lengths`."""
    weights: FloatArray
    mean: float
    noise: float
    """The standard deviation of a measurement, as the fit estimates it."""
    signal: float | None = None
    """The standard deviation of the function, likewise."""

    def predict(self, x: FloatArray) -> FloatArray:
        scaled, parts = x * self.inverse_lengths, _slices(len(x), _CELLS_AT_ONCE // len(self.centers))
        return self.mean + np.concatenate(
            [correlation(self.kernel, scaled[part], self.centers) @ self.weights for part in parts]
        )


class GaussianProcessModel(Model):
    """The posterior mean of one Gaussian process per target."""

    posteriors: tuple[Posterior, ...]

    def predict_encoded(self, x: FloatArray) -> FloatArray:
        return np.column_stack([posterior.predict(x) for posterior in self.posteriors])

    def describe(self) -> str:
        kernels = " and ".join(dict.fromkeys(posterior.kernel for posterior in self.posteriors))
        return f"Gaussian process ({kernels}) on {len(self.posteriors[0].centers):,} rows"

    def details(self) -> Sequence[Block]:
        lengths = 1 / np.column_stack([posterior.inverse_lengths for posterior in self.posteriors])
        rows = [[self.encoding.names[j], *lengths[j].tolist()] for j in np.argsort(lengths.min(axis=1))]
        return [Grid(["input", *self.targets], rows, "Length scales in standard deviations; short ones matter most")]


class Refit(Message):
    """Rows much like those from which a model was learned, such as another fold's."""

    training: TrainingSet
    learned: RegressionResult


class GaussianProcess(Regressor):
    """A Gaussian process that learns how much each input matters. The best choice for smooth data with few rows."""

    kernel: Literal["auto", Kernel] = "auto"
    """How smooth the function is taken to be; `auto` chooses by marginal likelihood."""
    tuning_rows: int = Field(500, ge=10)
    """The length scales and the noise are learned from a sample of at most this many rows."""
    max_centers: int = Field(1500, ge=10)
    """Up to this many rows the posterior is exact. Beyond, all rows fit the weights of at most this many."""
    max_steps: PositiveInt = 60
    """The most Newton steps per kernel."""

    def learn(self, training: TrainingSet) -> RegressionResult:
        return self._learn_from(training, [None] * len(training.targets))

    def refit(self, everything: TrainingSet, learned: RegressionResult) -> RegressionResult:
        """Keep the kernels, and tune on from where they were."""
        model = learned.model
        if not isinstance(model, GaussianProcessModel) or model.encoding.names != everything.encoding.names:
            return self.learn(everything)
        return self._learn_from(everything, model.posteriors)

    @optnet.serves
    def fit_again(self, request: Refit) -> RegressionResult:
        """Learn from other rows in a few steps."""
        training = request.training
        # With few rows the likelihood has many peaks, and the start would carry over what other rows showed.
        if len(training.rows) < min(_ROWS_PER_SETTING * len(training.encoding.owners), 2 * self.tuning_rows):
            return self.learn(training)
        return self.refit(training, request.learned)

    def _learn_from(self, training: TrainingSet, earlier: Sequence[Posterior | None]) -> RegressionResult:
        order = optnet.rng().permutation(len(training.x))
        x = training.x[order]
        posteriors, work = [], 0.0
        for measured, before in zip(training.y[order].T, earlier, strict=True):
            mean, scale = measured.mean(), measured.std() or 1.0
            y = (measured - mean) / scale
            found = self._tune(x[: self.tuning_rows], y[: self.tuning_rows], before, scale)
            inverse_lengths = np.exp(found.logarithms[:-2])
            signal, noise = np.exp(found.logarithms[-2:])
            centers, weights = _fitted(found.kernel, x * inverse_lengths, y, noise / signal, self.max_centers)
            posteriors.append(
                Posterior(
                    kernel=found.kernel,
                    inverse_lengths=inverse_lengths,
                    centers=centers,
                    weights=scale * weights,
                    mean=mean,
                    noise=scale * np.sqrt(noise),
                    signal=scale * np.sqrt(signal),
                )
            )
            work += found.steps * (200 + min(len(x), self.tuning_rows) ** 2 / 30) + len(x) * len(centers) ** 2 / 2e4
        model = GaussianProcessModel(encoding=training.encoding, targets=training.targets, posteriors=tuple(posteriors))
        return RegressionResult(features=training.features, model=model, work=work)

    def _tune(self, x: FloatArray, y: FloatArray, before: Posterior | None, scale: float) -> Tuned:
        if before and before.signal:
            start = np.log([*before.inverse_lengths, (before.signal / scale) ** 2, (before.noise / scale) ** 2])
            return tuned(before.kernel, start, x, y, self.max_steps)
        start = np.log([*np.full(x.shape[1], 0.7 / np.sqrt(x.shape[1])), 1.0, 0.1])
        if self.kernel != "auto":
            return tuned(self.kernel, start, x, y, self.max_steps)
        # The middle kernel finds the inputs that matter; the others start from there and need few steps.
        middle = tuned("matern-5/2", start, x, y, self.max_steps)
        steps = middle.steps
        for kernel, stretch in _STRETCHES.items():
            start = middle.logarithms + np.append(np.full(x.shape[1], np.log(stretch)), [0, 0])
            other = tuned(kernel, start, x, y, self.max_steps)
            steps += other.steps
            if other.loss < middle.loss:
                return other._replace(steps=steps)
        return middle._replace(steps=steps)


def _fitted(kernel: Kernel, rows: FloatArray, y: FloatArray, ridge: float, most: int) -> tuple[FloatArray, FloatArray]:
    """The posterior mean's centers and weights: exact for up to `most` rows, or else by the subset of regressors."""
    from scipy.linalg import blas, cho_factor, cho_solve, lapack, solve_triangular

    def solve(symmetric: FloatArray, right: FloatArray) -> FloatArray:
        np.fill_diagonal(symmetric, symmetric.diagonal() + ridge)
        return np.asarray(cho_solve(cho_factor(symmetric, lower=True, overwrite_a=True, check_finite=False), right))

    some = rows[:most]
    among = np.empty((len(some), len(some)), order="F")
    for part in _slices(len(some), _CELLS_AT_ONCE // len(some)):
        among[:, part] = correlation(kernel, some[part], some).T
    if len(rows) <= most:
        return rows, solve(among, y)
    # Pivoting takes the row that the earlier ones explain least, so a smooth function needs few.
    among, pivots, rank, _ = lapack.dpstrf(among, tol=max(_NEGLIGIBLE * ridge, 1e-9), lower=True, overwrite_a=True)
    centers, root = some[pivots[:rank] - 1], np.asfortranarray(among[:rank, :rank])
    # Whitening by the centers' own factor keeps the normal equations well conditioned.
    gram, moments = np.zeros_like(root), np.zeros(rank)
    for part in _slices(len(rows), _ROWS_AT_ONCE):
        whitened = blas.dtrsm(1.0, root, correlation(kernel, rows[part], centers).T, lower=True, overwrite_b=True)
        gram = blas.dsyrk(1.0, whitened, 1.0, gram, lower=True, overwrite_c=True)
        moments += whitened @ y[part]
        if optnet.stopping():
            break
    return centers, solve_triangular(root, solve(gram, moments), lower=True, trans="T")


def _slices(rows: int, step: int) -> list[slice]:
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, rows, step)]
