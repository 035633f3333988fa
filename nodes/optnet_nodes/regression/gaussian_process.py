"""Gaussian process regression with a length scale per input (automatic relevance determination)."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveInt

import optnet
from optnet import FloatArray, Grid, Message
from optnet.result import Block

from .model import Model
from .regressor import Regressor
from .result import RegressionResult
from .training import TrainingSet

Kernel = Literal["squared-exponential", "matern-5/2", "matern-3/2"]
_KERNELS: tuple[Kernel, ...] = ("squared-exponential", "matern-5/2", "matern-3/2")
# Limits on the logarithms, for standardized inputs and targets. The noise floor keeps every factorization sound.
_INVERSE_LENGTH = (np.log(1e-4), np.log(30.0))
_SIGNAL = (np.log(1e-3), np.log(1e3))
_NOISE = (np.log(1e-6), np.log(2.0))
_CELLS_AT_ONCE = 1 << 18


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

    def predict(self, x: FloatArray) -> FloatArray:
        parts = [
            _correlation(self.kernel, _squared_distances(x[part] * self.inverse_lengths, self.centers)) @ self.weights
            for part in _slices(len(x), len(self.centers))
        ]
        return np.concatenate(parts) + self.mean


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


class _Tuned(NamedTuple):
    loss: float
    kernel: Kernel
    logarithms: FloatArray
    """Of each inverse length, then of the signal's variance and of the noise's."""
    steps: int


class GaussianProcess(Regressor):
    """A Gaussian process that learns how much each input matters. The best choice for smooth data with few rows."""

    kernel: Literal["auto", Kernel] = "auto"
    """How smooth the function is taken to be; `auto` chooses by marginal likelihood."""
    tuning_rows: int = Field(500, ge=10)
    """The length scales and the noise are learned from a sample of at most this many rows."""
    max_centers: int = Field(1500, ge=10)
    """Up to this many rows the posterior is exact. Beyond, all rows fit the weights of this many, in linear time."""
    max_steps: PositiveInt = 60
    """The most quasi-Newton steps per kernel."""

    def learn(self, training: TrainingSet) -> RegressionResult:
        order = optnet.rng().permutation(len(training.x))
        x = training.x[order]
        posteriors, work = [], 0.0
        for measured in training.y[order].T:
            mean, scale = measured.mean(), measured.std() or 1.0
            y = (measured - mean) / scale
            tuned = self._tune(x[: self.tuning_rows], y[: self.tuning_rows])
            inverse_lengths = np.exp(tuned.logarithms[:-2])
            signal, noise = np.exp(tuned.logarithms[-2:])
            scaled = x * inverse_lengths
            centers = scaled[: self.max_centers].copy()
            posteriors.append(
                Posterior(
                    kernel=tuned.kernel,
                    inverse_lengths=inverse_lengths,
                    centers=centers,
                    weights=scale * _weights(tuned.kernel, scaled, centers, y, noise / signal),
                    mean=mean,
                    noise=scale * np.sqrt(noise),
                )
            )
            work += tuned.steps * (100 + min(len(x), self.tuning_rows) ** 2 / 20) + len(x) * len(centers) ** 2 / 2e4
        model = GaussianProcessModel(encoding=training.encoding, targets=training.targets, posteriors=tuple(posteriors))
        return RegressionResult(features=training.features, model=model, work=work)

    def _tune(self, x: FloatArray, y: FloatArray) -> _Tuned:
        """Maximize the marginal likelihood."""
        start = np.log([*np.full(x.shape[1], 0.7 / np.sqrt(x.shape[1])), 1.0, 0.1])
        if self.kernel != "auto":
            return self._descend(self.kernel, start, x, y)
        # The middle kernel finds the inputs that matter; the others start from there and need few steps.
        middle = self._descend("matern-5/2", start, x, y)
        best, steps = middle, middle.steps
        for kernel, stretch in zip(_KERNELS[::2], (1.8, 0.6), strict=True):
            start = middle.logarithms + np.append(np.full(x.shape[1], np.log(stretch)), [0, 0])
            other = self._descend(kernel, start, x, y)
            steps += other.steps
            if other.loss < middle.loss:
                best = other
                break
        return best._replace(steps=steps)

    def _descend(self, kernel: Kernel, start: FloatArray, x: FloatArray, y: FloatArray) -> _Tuned:
        from scipy.optimize import minimize

        def stop_if_asked(_: FloatArray) -> None:
            if optnet.stopping():
                raise StopIteration

        bounds = np.array([*[_INVERSE_LENGTH] * x.shape[1], _SIGNAL, _NOISE])
        found = minimize(
            negative_log_likelihood,
            np.clip(start, *bounds.T),
            args=(kernel, x, y),
            jac=True,
            bounds=bounds,
            method="L-BFGS-B",
            callback=stop_if_asked,
            options={"maxiter": self.max_steps, "maxfun": 2 * self.max_steps, "ftol": 3e-5, "gtol": 1e-3},
        )
        return _Tuned(found.fun, kernel, found.x, found.nfev)


def negative_log_likelihood(
    logarithms: FloatArray, kernel: Kernel, x: FloatArray, y: FloatArray
) -> tuple[float, FloatArray]:
    """Per row and without its constant, with its gradient (Rasmussen and Williams, equations 5.8 and 5.9)."""
    from scipy.linalg import blas, lapack

    scaled = x * np.exp(logarithms[:-2])
    signal, noise = np.exp(logarithms[-2:])
    correlation, falloff = _correlation_and_falloff(kernel, _squared_distances(scaled, scaled))
    # The matrices are symmetric, so their transposes are what LAPACK wants without a copy.
    covariance = (signal * correlation).T
    np.fill_diagonal(covariance, signal + noise)
    factor, _ = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
    half_log_determinant = np.log(factor.diagonal()).sum()
    alpha, _ = lapack.dpotrs(factor, y, lower=True)
    inverse, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    # From here on only the lower triangle counts.
    misfit = blas.dsyr(-1.0, alpha, lower=True, a=inverse, overwrite_a=True)
    by_noise = noise * misfit.trace() / 2
    by_signal = (len(y) - y @ alpha) / 2 - by_noise
    misfit *= falloff.T
    sums = blas.dsymm(1.0, misfit, np.column_stack([scaled, np.ones(len(y))]), lower=True)
    by_length = signal * (scaled * (sums[:, :-1] - scaled * sums[:, -1:])).sum(axis=0)
    return (y @ alpha / 2 + half_log_determinant) / len(y), np.append(by_length, [by_signal, by_noise]) / len(y)


def _weights(kernel: Kernel, scaled: FloatArray, centers: FloatArray, y: FloatArray, ridge: float) -> FloatArray:
    """The posterior mean's weights: exact if every row is a center, or else by the subset of regressors."""
    from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

    among = _correlation(kernel, _squared_distances(centers, centers))
    identity = np.eye(len(centers))
    if len(centers) == len(scaled):
        return np.asarray(cho_solve(cho_factor(among + ridge * identity), y))
    # Whitening by the centers' own factor keeps the normal equations well conditioned.
    root = cholesky(among + 1e-9 * identity, lower=True)
    gram, moments = ridge * identity, np.zeros(len(centers))
    for part in _slices(len(scaled), len(centers) // 8):
        between = _correlation(kernel, _squared_distances(scaled[part], centers))
        whitened = solve_triangular(root, between.T, lower=True, overwrite_b=True, check_finite=False)
        gram += whitened @ whitened.T
        moments += whitened @ y[part]
        if optnet.stopping():
            break
    return np.asarray(solve_triangular(root, cho_solve(cho_factor(gram), moments), lower=True, trans="T"))


def _slices(rows: int, width: int) -> list[slice]:
    step = max(1, _CELLS_AT_ONCE // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _squared_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    """By one matrix product, of rows extended with their squared lengths and ones."""
    left = np.column_stack([-2 * first, (first**2).sum(axis=1), np.ones(len(first))])
    right = np.column_stack([second, np.ones(len(second)), (second**2).sum(axis=1)])
    squares: FloatArray = left @ right.T
    return np.maximum(squares, 0, out=squares)


def _correlation(kernel: Kernel, squares: FloatArray) -> FloatArray:
    return _correlation_and_falloff(kernel, squares)[0]


def _correlation_and_falloff(kernel: Kernel, squares: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The correlation at these squared distances, and -2 times its derivative by them. Overwrites `squares`."""
    if kernel == "squared-exponential":
        squares *= -0.5
        # Subnormal numbers would slow the factorization a hundredfold.
        correlation = np.exp(np.maximum(squares, -200, out=squares), out=squares)
        return correlation, correlation
    squares *= 5 if kernel == "matern-5/2" else 3
    distance = np.sqrt(squares)
    decay = np.maximum(-distance, -200)
    np.exp(decay, out=decay)
    distance += 1
    first_order = np.multiply(distance, decay, out=distance)
    if kernel == "matern-3/2":
        decay *= 3
        return first_order, decay
    squares *= decay
    squares /= 3
    squares += first_order
    first_order *= 5 / 3
    return squares, first_order
