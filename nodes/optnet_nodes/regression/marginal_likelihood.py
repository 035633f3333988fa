"""A Gaussian process's correlations, and the settings under which standardized rows are most likely."""

from typing import Literal, NamedTuple

import numpy as np

import optnet
from optnet import FloatArray

Kernel = Literal["squared-exponential", "matern-5/2", "matern-3/2"]
# Limits on the logarithms. The noise floor keeps every factorization sound.
_INVERSE_LENGTH = (np.log(1e-4), np.log(30.0))
_SIGNAL = (np.log(1e-3), np.log(1e3))
_NOISE = (np.log(1e-6), np.log(2.0))
_LONGEST_STEP = 1.5
_LEAST_DAMPING = 1e-4
_LEAST_GAIN = 0.2
"""In log likelihood, where chance alone gives a half per setting."""


class Likelihood(NamedTuple):
    """The negative log likelihood without its constant, and its derivatives by the logarithms of the settings."""

    loss: float
    gradient: FloatArray
    root: FloatArray
    """`root.T @ root` is the average information: the mean of the observed and the expected curvature, in which the
    terms that cost a product of two covariances cancel."""


class Tuned(NamedTuple):
    loss: float
    kernel: Kernel
    logarithms: FloatArray
    """Of each inverse length, then of the signal's variance and of the noise's."""
    steps: int


def tuned(kernel: Kernel, start: FloatArray, x: FloatArray, y: FloatArray, max_steps: int) -> Tuned:
    """Maximize the likelihood by damped Newton steps on the average information."""
    low, high = np.array([*[_INVERSE_LENGTH] * x.shape[1], _SIGNAL, _NOISE]).T
    position = np.clip(start, low, high)
    here = likelihood(position, kernel, x, y)
    damping, steps = 1.0, 1
    while steps <= max_steps and not optnet.stopping():
        least, most = np.maximum(low - position, -_LONGEST_STEP), np.minimum(high - position, _LONGEST_STEP)
        step = _bounded_step(here, damping, least, most)
        promised = -step @ here.gradient - ((here.root @ step) ** 2).sum() / 2
        if abs(promised) < _LEAST_GAIN:
            break
        there = likelihood(position + step, kernel, x, y)
        steps += 1
        achieved = (here.loss - there.loss) / abs(promised)
        damping = max(damping * (0.3 if achieved > 0.6 else 1 if achieved > 0.25 else 5), _LEAST_DAMPING)
        if achieved > 0:
            position, here = position + step, there
    return Tuned(here.loss, kernel, position, steps)


def _bounded_step(here: Likelihood, damping: float, least: FloatArray, most: FloatArray) -> FloatArray:
    """Newton's step. A setting that would pass its limit stops there, and the others make up for it."""
    step, free = np.zeros(len(least)), np.ones(len(least), bool)
    while True:
        root = here.root[:, free]
        slope = here.gradient[free] + (here.root @ step) @ root + damping * step[free]
        if len(root) >= len(slope):
            step[free] -= np.linalg.solve(root.T @ root + damping * np.eye(len(slope)), slope)
        else:  # with more settings than rows, Woodbury's identity gives a smaller system
            explained = np.linalg.solve(root @ root.T + damping * np.eye(len(root)), root @ slope) @ root
            step[free] -= (slope - explained) / damping
        beyond = (step < least) | (step > most)
        if not beyond.any():
            return step
        step = np.clip(step, least, most)
        free &= ~beyond


def likelihood(logarithms: FloatArray, kernel: Kernel, x: FloatArray, y: FloatArray) -> Likelihood:
    """Loss and gradient are equations 5.8 and 5.9 of Rasmussen and Williams."""
    from scipy.linalg import blas, lapack

    scaled = x * np.exp(logarithms[:-2])
    signal, noise = np.exp(logarithms[-2:])
    correlations, falloff = _correlation_and_falloff(kernel, _squared_distances(scaled, scaled))
    # The matrices are symmetric, so their transposes are what LAPACK wants without a copy.
    covariance = (signal * correlations).T
    np.fill_diagonal(covariance, signal + noise)
    factor, _ = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
    half_log_determinant = np.log(factor.diagonal()).sum()
    alpha, _ = lapack.dpotrs(factor, y, lower=True)
    # A column per setting: the covariance's derivative, times alpha.
    pulls = np.column_stack([-signal * _weighted_squares(scaled, falloff, alpha), y - noise * alpha, noise * alpha])
    root = blas.dtrsm(np.sqrt(0.5), factor, pulls, lower=True)
    # From here on only the lower triangle counts.
    inverse, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    by_noise = noise * inverse.trace()
    inverse *= falloff.T
    sums = blas.dsymm(1.0, inverse, np.column_stack([scaled, np.ones(len(y))]), lower=True)
    by_length = 2 * signal * (scaled * (sums[:, :-1] - scaled * sums[:, -1:])).sum(axis=0)
    traces = np.append(by_length, [len(y) - by_noise, by_noise])
    return Likelihood(y @ alpha / 2 + half_log_determinant, (traces - alpha @ pulls) / 2, root)


def _weighted_squares(rows: FloatArray, pairs: FloatArray, weights: FloatArray) -> FloatArray:
    """By row i and column, the sum over k of `pairs[i, k] * weights[k] * (rows[i] - rows[k]) ** 2`."""
    sums = pairs @ (np.column_stack([np.ones(len(rows)), rows, rows**2]) * weights[:, None])
    plain, linear, squared = np.split(sums, [1, 1 + rows.shape[1]], axis=1)
    return np.asarray(rows**2 * plain - 2 * rows * linear + squared)


def correlation(kernel: Kernel, first: FloatArray, second: FloatArray) -> FloatArray:
    """Between each of the first rows and each of the second, both in units of the length scales."""
    return _correlation_and_falloff(kernel, _squared_distances(first, second))[0]


def _squared_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    """By one matrix product, of rows extended with their squared lengths and ones."""
    left = np.column_stack([-2 * first, (first**2).sum(axis=1), np.ones(len(first))])
    right = np.column_stack([second, np.ones(len(second)), (second**2).sum(axis=1)])
    squares: FloatArray = left @ right.T
    return np.maximum(squares, 0, out=squares)


def _correlation_and_falloff(kernel: Kernel, squares: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The correlation at these squared distances, and -2 times its derivative by them. Overwrites `squares`."""
    if kernel == "squared-exponential":
        squares *= -0.5
        # Subnormal numbers would slow the factorization a hundredfold.
        np.exp(np.maximum(squares, -200, out=squares), out=squares)
        return squares, squares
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
