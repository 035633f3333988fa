"""The orchestrator that runs regressors side by side and ranks them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

import optnet
from optnet import Chart, Failure, Grid, InputError, Message, NodeError, Section
from optnet.result import Block
from optnet_nodes.regression import OLS, Encoding, Model, RegressionProblem, RegressionResult, Regressor, TrainingSet


class Ranked(Message):
    """One regressor's place."""

    name: str
    """Its node's name."""
    error: float | None = None
    """Its mean absolute error on the folds."""
    standard_error: float | None = None
    """How uncertain its distance from the best is, judged by how that varies among the folds."""
    failure: str | None = None
    """Why it has no error."""


class RankingResult(RegressionResult):
    """The best regressor's model, and the ranking."""

    ranking: tuple[Ranked, ...] = ()
    """The regressors, best first, by their errors on the same folds of the training rows."""
    models: dict[str, Model] = Field(default={}, exclude=True)
    """Every ranked regressor's model, if `keep_models` is set."""

    def facts(self) -> dict[str, object]:
        return ({"Best regressor": self.ranking[0].name} if self.ranking else {}) | super().facts()

    def summary(self) -> Sequence[Block]:
        facts, *rest = super().summary()
        return [facts, self.tables()["ranking"], *rest]

    def sections(self) -> Sequence[Section]:
        shown = [entry for entry in self.ranking if entry.error is not None]
        bars = {
            "type": "bar",
            "x": [entry.name for entry in shown],
            "y": [entry.error for entry in shown],
            "error_y": {"type": "data", "array": [entry.standard_error or 0 for entry in shown]},
        }
        chart = Chart(
            "Errors on the same folds", [bars], y="mean absolute error", layout={"xaxis": {"type": "category"}}
        )
        return [Section("Ranking", [chart]), *super().sections()]

    def tables(self) -> Mapping[str, Grid]:
        rows = [[entry.name, entry.error, entry.standard_error, entry.failure] for entry in self.ranking]
        header = ["regressor", "cross-validated MAE", "standard error of the gap", "left out because"]
        width = 4 if any(entry.failure for entry in self.ranking) else 3
        return {**super().tables(), "ranking": Grid(header[:width], [row[:width] for row in rows], "Ranking")}


class ModelSelection(Regressor):
    """Ranks the connected regressors by cross-validation on the same folds, and delivers the best one's model."""

    folds: Annotated[int, Field(ge=2, le=100)] = 5
    """How many folds. Each regressor does its whole search in each, so none gains by searching more."""
    keep_models: bool = False
    """Whether to fit every regressor's model, and not only the best one's."""

    regress = optnet.calls(RegressionProblem, RegressionResult, many=True)

    honours_directions: ClassVar[bool] = True
    selects_features: ClassVar[bool] = True

    def fit(self, problem: RegressionProblem) -> RankingResult:
        """Rank on the training rows, test the best regressor, then refit it on all rows."""
        return self.fit_as(RankingResult, problem)

    def learn(self, training: TrainingSet) -> RankingResult:
        ranking, work = self._ranking(training)
        return RankingResult(
            estimated_error=ranking[0].error,
            evaluations=sum(entry.error is not None for entry in ranking),
            ranking=tuple(ranking),
            **self._delivered(training, ranking, work),
        )

    def refit(self, everything: TrainingSet, learned: RegressionResult) -> RegressionResult:
        if others := learned["models"].values():  # they may use features that the best one has dropped
            used = sorted({name for model in others for name in model.features}, key=everything.table.names.index)
            everything = everything.replace(encoding=Encoding.learn(everything.table, used, everything.rows))
        return learned.replace(**self._delivered(everything, learned["ranking"], learned.work))

    def untuned(self, training: TrainingSet) -> Model:
        return OLS().learn(training).model

    def _delivered(self, training: TrainingSet, ranking: Sequence[Ranked], spent: float) -> dict[str, Any]:
        problem = training.problem(max_features=training.max_features)
        others = [entry.name for entry in ranking[1:] if self.keep_models and entry.error is not None]
        best, *rest = self.regress.map([problem] * (1 + len(others)), to=[ranking[0].name, *others])
        models = {name: fit.model for name, fit in zip([ranking[0].name, *others], [best, *rest], strict=True)}
        return {
            "features": best.features,
            "model": best.model,
            "models": models if self.keep_models else {},
            "work": spent + best.work + sum(fit.work for fit in rest),
        }

    def _ranking(self, training: TrainingSet) -> tuple[list[Ranked], float]:
        names = self.regress.servers
        splits = [training.holdout()] if training.estimate == "validation" else training.folds(self.folds)
        problems = [
            training.take(kept).problem(
                test_data=training.extract(held), estimate_only=True, max_features=training.max_features
            )
            for kept, held in splits
        ]
        # Regressor by regressor, so that an interrupt leaves whole results to rank.
        replies = self.regress.attempt(problems * len(names), to=[name for name in names for _ in problems])
        errors, failures = {}, {}
        for number, name in enumerate(names):
            own = replies[number * len(problems) : (number + 1) * len(problems)]
            fits = [reply for reply in own if not isinstance(reply, Failure)]
            by_fold = np.array([_error(fit, training) for fit in fits])
            if len(fits) == len(own) and np.isfinite(by_fold).all():
                errors[name] = by_fold
            else:
                failures[name] = next((reply for reply in own if isinstance(reply, Failure)), None)
        left_out = [
            Ranked(name=name, failure=failure.cause if failure else "its test error is not a number")
            for name, failure in failures.items()
        ]
        if not errors and not optnet.stopping():
            refused = all(failure and isinstance(failure.error, InputError) for failure in failures.values())
            causes = "; ".join(f"{entry.name}: {entry.failure}" for entry in left_out)
            raise (InputError if refused else NodeError)(f"no regressor could be fitted. {causes}")
        work = sum(reply.work for reply in replies if not isinstance(reply, Failure))
        return _ranked(errors, [len(held) for _, held in splits]) + left_out, work


def _error(fit: RegressionResult, training: TrainingSet) -> float:
    if fit.target_maes:
        return float(np.array([fit.target_maes[name] for name in training.targets]) @ training.target_weights)
    return np.nan if fit.test_mae is None else fit.test_mae


def _ranked(errors: dict[str, optnet.FloatArray], sizes: list[int]) -> list[Ranked]:
    means = {name: np.average(by_fold, weights=sizes) for name, by_fold in errors.items()}
    order = sorted(means, key=means.__getitem__)
    return [
        Ranked(
            name=name,
            error=means[name],
            standard_error=(errors[name] - errors[order[0]]).std(ddof=1) / len(sizes) ** 0.5 if sizes[1:] else None,
        )
        for name in order
    ]
