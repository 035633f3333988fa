"""The base of every regressor and regression orchestrator: preparation, testing and the refit, written once."""

from abc import abstractmethod
from typing import Any, ClassVar, TypeVar

import numpy as np

import optnet
from optnet import InputError, IntArray, Node, serves

from ..tables import Table
from ..tables.names import counted
from .encoding import positions
from .model import Model
from .preparation import Prepared, prepare
from .problem import RegressionProblem
from .result import Holdout, RegressionResult
from .training import TrainingSet

_UNREPORTED_WORK = 20_000
"""What a fit is charged if it reports no work, so that budgets still end a search."""
Reply = TypeVar("Reply", bound=RegressionResult)


class Regressor(Node):
    """Implement `learn`. It may return a subclass of `RegressionResult`, which `fit` then returns too."""

    honours_directions: ClassVar[bool] = False
    """Whether `learn` keeps to `directions`, or passes them on. If not, a problem that has any is refused."""
    selects_features: ClassVar[bool] = False
    """Whether `learn` keeps to `max_features`. If not, a problem that has more is refused."""

    @abstractmethod
    def learn(self, training: TrainingSet) -> RegressionResult:
        """Give `features`, `model` and `work`, and `estimated_error` where it comes free."""

    def refit(self, everything: TrainingSet, learned: RegressionResult) -> RegressionResult:
        """Learn from all rows, with the features of `learned`. Override it to keep what a search has chosen."""
        return self.learn(everything)

    def untuned(self, training: TrainingSet) -> Model | None:
        """The model to compare with, where `learn` searches: the one that no search has improved."""
        return None

    def assess(self, training: TrainingSet) -> tuple[float, float]:
        """The estimated error and the work of finding it: by default, over the splits that the request asks for."""
        residuals, work = [], 0.0
        for kept, held in training.estimate_splits():
            learned = self._learn(training.take(kept).replace(estimate=None))
            residuals.append(training.residuals(learned.model, held))
            work += learned.work or _UNREPORTED_WORK
        return training.error(np.vstack(residuals)), work

    @serves
    def fit(self, problem: RegressionProblem) -> RegressionResult:
        """Learn from the training rows, test on the others, then refit on all."""
        prepared = prepare(problem)
        training = prepared.training
        self.check(training)
        if problem.estimate_only:
            return self._errors_alone(prepared)
        learned = self._learn(training)
        found: dict[str, Any] = {"notes": prepared.notes + learned.notes, "training_rows": len(training.rows)}
        if training.estimate and learned.estimated_error is None:
            error, work = self.assess(training)
            learned = learned.replace(estimated_error=error, work=learned.work + work)
        if prepared.test is None:
            return learned.replace(**found)
        found |= _tested(learned.model, *prepared.test)
        found["baselines"] = self._baselines(training, *prepared.test)
        optnet.best_so_far(learned.replace(**found))
        # A refit that is cut short would be worse than the model at hand.
        if len(prepared.rows) == len(training.rows) or optnet.stopping():
            return learned.replace(**found)
        everything = prepared.everything(learned.features)
        final = self.refit(everything, learned) if learned.features else learned.replace(model=everything.mean_model())
        if optnet.stopping():
            return learned.replace(**found)
        return final.replace(**found, estimated_error=learned.estimated_error, evaluations=learned.evaluations)

    def fit_as(self, kind: type[Reply], problem: RegressionProblem) -> Reply:
        """For a `fit` that declares a result of its own. Where `learn` did not run, its fields are defaults."""
        result = Regressor.fit(self, problem)
        return result if isinstance(result, kind) else kind(**result.field_values())

    def check(self, training: TrainingSet) -> None:
        """Refuse what this regressor would otherwise ignore."""
        name = type(self).__name__
        if not self.honours_directions and training.directions.any():
            directed = counted("column", training.increasing + training.decreasing)
            raise InputError(
                f"{name} cannot keep a model monotone in the {directed}; OLS, RandomForest and MonotoneMLP can"
            )
        if not self.selects_features and len(training.features) > (training.max_features or np.inf):
            raise InputError(
                f"{name} uses all {len(training.features)} features, but max_features is {training.max_features}; "
                "run it as the regressor of feature-selection"
            )

    def _learn(self, training: TrainingSet) -> RegressionResult:
        if training.features:
            return self.learn(training)
        return RegressionResult(features=(), model=training.mean_model())

    def _baselines(self, training: TrainingSet, table: Table, rows: IntArray) -> dict[str, float]:
        untuned = self.untuned(training) if training.features and not optnet.stopping() else None
        models = {"mean": training.mean_model(), "untuned": untuned}
        return {name: _tested(model, table, rows)["test_mae"] for name, model in models.items() if model}

    def _errors_alone(self, prepared: Prepared) -> RegressionResult:
        training = prepared.training
        bare = RegressionResult(features=(), model=training.mean_model())
        if prepared.test is None:
            error, work = self.assess(training)
            return bare.replace(estimated_error=error, work=work)
        learned = self._learn(training)
        return bare.replace(**_tested(learned.model, *prepared.test) | {"holdout": None}, work=learned.work)


def _tested(model: Model, table: Table, rows: IntArray) -> dict[str, Any]:
    """A result's fields about the test."""
    measured = table.values[np.ix_(rows, positions(table, model.targets))]
    predicted = model.predict_rows(table, rows)
    errors = np.abs(measured - predicted).mean(axis=0)
    return {
        "test_mae": errors.mean(),
        "target_maes": dict(zip(model.targets, errors.tolist(), strict=True)),
        "test_rows": len(rows),
        "holdout": Holdout(rows=rows, measured=measured, predicted=predicted),
    }
