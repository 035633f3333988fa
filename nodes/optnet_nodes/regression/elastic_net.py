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
        grid = {ratio: self._strengths(training, ratio) for ratio in self.l1_ratios}
        errors, count, work = np.zeros((len(grid), self.strengths)), 0, 0.0
        for kept, held in training.estimate_splits():
            fold = training.take(kept)
            x, y = fold.encoding.encode(fold.table, training.rows[held]), training.y[held] - fold.y.mean(axis=0)
            fold_errors = np.zeros_like(errors)
            for row, (ratio, strengths) in enumerate(grid.items()):
                if count and optnet.stopping():
                    break
                weights, cost = _path(fold, ratio, strengths)
                fold_errors[row] = [training.error(y - x @ point) * len(held) for point in weights]
                work += cost
            else:
                errors += fold_errors
                count += len(held)
            optnet.progress("searching the grid", count, len(training.rows))
        best_row, best_column = np.unravel_index(errors.argmin(), errors.shape)
        ratio = list(grid)[best_row]
        return self._fitted(training, Penalty(strength=grid[ratio][best_column], l1_ratio=ratio), work).replace(
            estimated_error=errors.min() / count, evaluations=errors.size
        )

    def refit(self, everything: TrainingSet, learned: RegressionResult) -> RegressionResult:
        return self._fitted(everything, cast(Penalty, learned["settings"]), learned.work)

    def assess(self, training: TrainingSet) -> tuple[float, float]:
        if not training.features:
            return super().assess(training)
        learned = self.learn(training)
        return cast(float, learned.estimated_error), learned.work

    def _strengths(self, training: TrainingSet, ratio: float) -> FloatArray:
        y = _standardized(training.y)
        strongest = max(np.abs(training.x.T @ y).max() / len(y) / ratio, 1e-12)
        weakest = 1e-4 if len(y) > training.x.shape[1] else 1e-2
        return np.geomspace(strongest, strongest * weakest, self.strengths + 1)[1:]

    def _fitted(self, training: TrainingSet, penalty: Penalty, spent: float) -> ElasticNetResult:
        above = self._strengths(training, penalty.l1_ratio)
        path, work = _path(training, penalty.l1_ratio, np.append(above[above > penalty.strength], penalty.strength))
        owners = training.encoding.owners
        used = np.bincount(owners, path[-1].any(axis=1)) > 0
        used[[training.features.index(name) for name in training.include if name in training.features]] = True
        encoding = training.encoding.only([name for name, kept in zip(training.features, used, strict=True) if kept])
        model = LinearModel(
            encoding=encoding, targets=training.targets, weights=path[-1][used[owners]], offset=training.y.mean(axis=0)
        )
        return ElasticNetResult(features=encoding.features, model=model, settings=penalty, work=spent + work)


def _standardized(y: FloatArray) -> FloatArray:
    spread = y.std(axis=0)
    return (y - y.mean(axis=0)) / np.where(spread > 0, spread, 1)  # type: ignore[no-any-return]


def _path(training: TrainingSet, ratio: float, strengths: FloatArray) -> tuple[FloatArray, float]:
    """The weights by strength, column and target, and the work."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import enet_path

    required = np.array([name in training.include for name in training.features])[training.encoding.owners]
    stretch = np.where(required, _UNPENALIZED, 1.0)
    x = np.multiply(training.x, stretch, order="F")
    weights, sweeps = [], 0
    with warnings.catch_warnings():
        # The weakest penalties on collinear columns converge slowly, and are judged on held rows like any other.
        warnings.simplefilter("ignore", ConvergenceWarning)
        for y in _standardized(training.y).T:
            _, path, _, iterations = enet_path(
                x, y, l1_ratio=ratio, alphas=strengths, return_n_iter=True, random_state=0
            )
            weights.append(path.T * stretch)
            sweeps += sum(iterations)
    work = 100 * len(strengths) + (len(x) / 10 + sweeps) * x.shape[1] * min(x.shape) / 4000
    return np.stack(weights, axis=2) * training.y.std(axis=0), work
