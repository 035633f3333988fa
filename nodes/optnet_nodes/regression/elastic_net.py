"""The elastic net, with a grid search over its two parameters."""

import warnings
from typing import Annotated, cast

import numpy as np
from pydantic import Field, PositiveInt

import optnet
from optnet import FloatArray, Message

from .linear_model import LinearModel
from .problem import RegressionProblem
from .regressor import Regressor
from .result import RegressionResult
from .training import TrainingSet

_UNPENALIZED = 1e4
"""A required column is stretched by this much, which leaves its weight all but free of the penalty."""


class Penalty(Message):
    """The paper's lambda and p, for standardized columns and targets."""

    strength: float
    l1_ratio: float


class ElasticNetResult(RegressionResult):
    """A linear model and its penalty."""

    settings: Penalty | None = None
    """The best point of the grid."""

    def facts(self) -> dict[str, object]:
        if self.settings is None:
            return super().facts()
        return super().facts() | {"Settings": f"lambda = {self.settings.strength:.3g}, p = {self.settings.l1_ratio:g}"}


class ElasticNet(Regressor):
    """Least squares with lasso and ridge penalties, whose strength and mix a cross-validated grid search chooses."""

    l1_ratios: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1)] = (0.1, 0.5, 0.9, 1.0)
    """The values of p to try: the lasso's share of the penalty."""
    strengths: PositiveInt = 40
    """How many values of lambda to try for each, from one that keeps no feature down to nearly none."""

    def fit(self, problem: RegressionProblem) -> ElasticNetResult:
        """Search the grid on the training rows, test the best model, then refit it on all rows."""
        return self.fit_as(ElasticNetResult, problem)

    def learn(self, training: TrainingSet) -> ElasticNetResult:
        whole = _Paths(training)
        grid = {ratio: whole.strengths(ratio, self.strengths) for ratio in self.l1_ratios}
        errors, count, work = np.zeros((len(grid), self.strengths)), 0, 0.0
        for kept, held in training.estimate_splits():
            fold = training.take(kept)
            x, y = fold.encoding.encode(fold.table, training.rows[held]), training.y[held] - fold.y.mean(axis=0)
            paths, fold_errors = _Paths(fold), np.zeros_like(errors)
            for row, (ratio, strengths) in enumerate(grid.items()):
                if count and optnet.stopping():
                    break
                fold_errors[row] = np.abs(y - x @ paths.weights(ratio, strengths)).sum(axis=1) @ training.target_weights
            else:
                errors += fold_errors
                count += len(held)
            work += paths.work
            optnet.progress("searching the grid", count, len(training.rows))
        best_row, best_column = np.unravel_index(errors.argmin(), errors.shape)
        ratio = list(grid)[best_row]
        fitted = self._fitted(training, whole, Penalty(strength=grid[ratio][best_column], l1_ratio=ratio), work)
        return fitted.replace(estimated_error=errors.min() / count, evaluations=errors.size)

    def refit(self, everything: TrainingSet, learned: RegressionResult) -> RegressionResult:
        return self._fitted(everything, _Paths(everything), cast(Penalty, learned["settings"]), learned.work)

    def assess(self, training: TrainingSet) -> tuple[float, float]:
        if not training.features:
            return super().assess(training)
        learned = self.learn(training)
        return cast(float, learned.estimated_error), learned.work

    def _fitted(self, training: TrainingSet, paths: "_Paths", penalty: Penalty, spent: float) -> ElasticNetResult:
        above = paths.strengths(penalty.l1_ratio, self.strengths)
        weights = paths.weights(penalty.l1_ratio, np.append(above[above > penalty.strength], penalty.strength))[-1]
        owners = training.encoding.owners
        used = np.bincount(owners, weights.any(axis=1)) > 0
        used[[training.features.index(name) for name in training.include if name in training.features]] = True
        encoding = training.encoding.only([name for name, kept in zip(training.features, used, strict=True) if kept])
        model = LinearModel(
            encoding=encoding, targets=training.targets, weights=weights[used[owners]], offset=training.y.mean(axis=0)
        )
        return ElasticNetResult(features=encoding.features, model=model, settings=penalty, work=spent + paths.work)


class _Paths:
    """scikit-learn's coordinate descent on one training set, with the checks and inner products done once."""

    def __init__(self, training: TrainingSet) -> None:
        required = np.array([name in training.include for name in training.features])[training.encoding.owners]
        self.stretch, self.spread = np.where(required, _UNPENALIZED, 1.0), training.y.std(axis=0)
        self.x = np.multiply(training.x, self.stretch, order="F")
        self.targets = ((training.y - training.y.mean(axis=0)) / np.where(self.spread > 0, self.spread, 1)).T.copy()
        self.cross = self.targets @ self.x
        self.is_tall = len(self.x) > self.x.shape[1]
        self.gram = np.ascontiguousarray(self.x.T @ self.x) if self.is_tall else False
        self.work = 300 + self.x.size * (200 + min(self.x.shape)) / 40_000

    def strengths(self, ratio: float, count: int) -> FloatArray:
        """Values of lambda, from just below one that keeps no feature down to nearly none."""
        strongest = max(np.abs(self.cross / self.stretch).max() / len(self.x) / ratio, 1e-12)
        return np.geomspace(strongest, strongest * (1e-4 if self.is_tall else 1e-2), count + 1)[1:]

    def weights(self, ratio: float, strengths: FloatArray) -> FloatArray:
        """By strength, column and target."""
        from sklearn import config_context
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import enet_path

        fixed = {"precompute": self.gram, "check_input": False, "return_n_iter": True, "random_state": 0}
        weights = []
        with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
            # The weakest penalties on collinear columns converge slowly, and are judged on held rows like any other.
            warnings.simplefilter("ignore", ConvergenceWarning)
            for y, cross in zip(self.targets, self.cross, strict=True):
                _, path, _, sweeps = enet_path(self.x, y, l1_ratio=ratio, alphas=strengths, Xy=cross, **fixed)
                weights.append(path.T * self.stretch)
                self.work += 200 + 10 * len(strengths) + sum(sweeps) * self.x.shape[1] * min(self.x.shape) / 4000
        return np.asarray(np.stack(weights, axis=2) * self.spread)
