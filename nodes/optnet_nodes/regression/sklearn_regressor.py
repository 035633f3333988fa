"""Any scikit-learn regressor or pipeline as a node."""

import warnings
from typing import Any, ClassVar

import numpy as np
from pydantic import field_serializer, field_validator

import optnet
from optnet import InputError

from .regressor import Regressor
from .result import RegressionResult
from .sklearn_model import Inputs, SklearnModel, frame, numbers
from .sklearn_specs import build, spelt_out
from .training import TrainingSet


class SklearnRegressor(Regressor):
    """A scikit-learn regressor or pipeline. Cross-validation estimates its error."""

    estimator: Any = "HistGradientBoostingRegressor"
    """A name such as SVR, a mapping of `type` and parameters, a list of a pipeline's steps, or the object itself."""
    inputs: Inputs | None = None
    """What it gets; by default standardized columns, or a pipeline plain numbers, or a ColumnTransformer a frame."""

    honours_directions: ClassVar[bool] = True

    @field_validator("estimator")
    @classmethod
    def _check_estimator(cls, spec: Any) -> Any:
        from sklearn.base import is_regressor

        if not is_regressor(estimator := build(spec)):
            raise InputError(f"{type(estimator).__name__} is not a regressor")
        return spec

    @field_serializer("estimator")
    def _as_data(self, spec: Any) -> Any:
        return spelt_out(spec)

    def check(self, training: TrainingSet) -> None:
        super().check(training)
        if training.directions.any() and "monotonic_cst" not in (estimator := build(self.estimator)).get_params():
            raise InputError(f"{type(estimator).__name__} has no `monotonic_cst`, so it cannot keep a model monotone")

    def learn(self, training: TrainingSet) -> RegressionResult:
        inputs = self.inputs or _usual_inputs(build(self.estimator))
        if inputs == "frame":
            x = frame(training.encoding, training.table, training.rows)
        else:
            x = training.x.copy() if inputs == "standardized" else numbers(training.encoding, training.x)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                estimators = tuple(self._seeded(training).fit(x, y.copy()) for y in training.y.T)
            except ValueError as error:
                if type(error).__name__ != "InvalidParameterError":
                    raise
                raise InputError(str(error)) from None
        for text in dict.fromkeys(str(warning.message).partition("\n")[0] for warning in caught):
            optnet.warn(f"scikit-learn: {text}")
        model = SklearnModel(encoding=training.encoding, targets=training.targets, estimators=estimators, inputs=inputs)
        work = sum(_work(estimator, len(training.rows), len(training.encoding.owners)) for estimator in estimators)
        return RegressionResult(features=training.features, model=model, work=work)

    def _seeded(self, training: TrainingSet) -> Any:
        estimator = build(self.estimator)
        for part in estimator, *estimator.get_params().values():
            # By attribute, since some, such as SVR, draw from the global generator without offering the parameter.
            if getattr(part, "random_state", 0) is None:
                part.random_state = int(optnet.rng().integers(1 << 31))
        return estimator.set_params(monotonic_cst=training.directions) if training.directions.any() else estimator


def _usual_inputs(estimator: Any) -> Inputs:
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import Pipeline

    parts = [estimator, *estimator.get_params().values()]
    if any(isinstance(part, ColumnTransformer) for part in parts):
        return "frame"
    return "numbers" if any(isinstance(part, Pipeline) for part in parts) else "standardized"


def _work(fitted: Any, rows: int, columns: int) -> float:
    """About how many microseconds a fit took. scikit-learn does not say, so it is judged from what the fit left."""
    if hasattr(fitted, "steps"):
        last = fitted.steps[-1][1]
        return 1000 * len(fitted.steps) + _work(last, rows, getattr(last, "n_features_in_", columns))
    if hasattr(fitted, "best_estimator_"):
        return float(len(fitted.cv_results_["params"]) * fitted.n_splits_) * _work(
            fitted.best_estimator_, rows, columns
        )
    if hasattr(fitted, "regressor_"):
        return _work(fitted.regressor_, rows, columns)
    if hasattr(fitted, "estimators_"):
        members = fitted.estimators_.ravel() if isinstance(fitted.estimators_, np.ndarray) else fitted.estimators_
        return sum(_work(member, rows, columns) for member in members)
    if hasattr(fitted, "tree_"):
        return float(400 + 0.02 * fitted.tree_.n_node_samples.sum() * fitted.max_features_)
    iterations = float(np.max(getattr(fitted, "n_iter_", 1) if getattr(fitted, "n_iter_", None) is not None else 1))
    if hasattr(fitted, "coefs_"):
        return iterations * (300 + rows * (1 + sum(layer.size for layer in fitted.coefs_) / 2000))
    if hasattr(fitted, "support_"):
        return 1000 + rows**2 * (20 + columns) / 1000
    if hasattr(fitted, "X_train_") or hasattr(fitted, "X_fit_"):
        return (1000 + rows**2 * (rows + 1000) / 50_000) * (30 if getattr(fitted, "optimizer", None) else 1)
    if hasattr(fitted, "n_trees_per_iteration_"):
        return iterations * (500 + columns * (30 + rows / 150))
    if hasattr(fitted, "alphas_"):
        iterations = 200 * max(iterations, 20)
    # Whatever else fits in closed form or by cheap sweeps. An unknown class might do anything, so it is charged more.
    known = type(fitted).__module__.startswith("sklearn.")
    return (1500 + rows * columns * (columns + 10 * iterations) / 5000) if known else 20_000 + 10.0 * rows * columns
