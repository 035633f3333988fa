"""Model creation: several regressors side by side, each with its predictions for rows that it never saw."""

import numpy as np
from pydantic import Field, PositiveInt

import optnet
from optnet import Failure, FloatArray, InputError, IntArray, Message, Node, calls, serves
from optnet_nodes.regression import Model, RegressionProblem, RegressionResult, TrainingSet
from optnet_nodes.regression.preparation import prepare


class Evidence(Message):
    """What each regressor predicted for rows that it was not fitted to."""

    names: tuple[str, ...]
    """The regressors."""
    targets: tuple[str, ...]
    rows: IntArray
    """Positions in the problem's table."""
    folds: IntArray
    measured: FloatArray
    """By row and target."""
    predicted: FloatArray
    """By row, target and regressor."""


class ModelPool(Message):
    """The models fitted to all rows, by target and then in the order of `evidence.names`."""

    models: tuple[tuple[Model, ...], ...]
    evidence: Evidence


class ModelCreation(Node):
    """Fits every connected regressor to each target: once to all rows, and once per fold for evidence."""

    folds: int = Field(5, ge=2)
    """Into how many parts the rows are split."""
    evidence_rows: PositiveInt = 1500
    """No more folds are fitted once this many rows have been held out."""

    regress = calls(RegressionProblem, RegressionResult, many=True)

    @serves
    def create(self, problem: RegressionProblem) -> ModelPool:
        training = prepare(problem.replace(test_fraction=0)).training
        folds = training.folds(self.folds)
        folds = folds[: 1 + np.searchsorted(np.cumsum([len(held) for _, held in folds]), self.evidence_rows)]
        parts = [training, *(training.take(kept) for kept, _ in folds)]
        requests = [part.replace(targets=(target,)).problem() for target in training.targets for part in parts]
        fitted = self._fit(requests)
        held = np.concatenate([rows for _, rows in folds])
        firsts = range(0, len(requests), len(parts))
        predicted = [
            [_held_out(training, folds, models[first + 1 : first + len(parts)]) for first in firsts]
            for models in fitted.values()
        ]
        evidence = Evidence(
            names=tuple(fitted),
            targets=training.targets,
            rows=training.rows[held],
            folds=np.repeat(np.arange(len(folds)), [len(rows) for _, rows in folds]),
            measured=training.y[held],
            predicted=np.ascontiguousarray(np.transpose(predicted)),
        )
        by_target = tuple(tuple(models[first] for models in fitted.values()) for first in firsts)
        return ModelPool(models=by_target, evidence=evidence)

    def _fit(self, requests: list[RegressionProblem]) -> dict[str, list[Model]]:
        """The models of each regressor that answered every request."""
        names = self.regress.servers
        replies = self.regress.attempt(requests * len(names), [name for name in names for _ in requests])
        fitted, failures = {}, []
        for number, name in enumerate(names):
            own = replies[number * len(requests) : (number + 1) * len(requests)]
            if failure := next((reply for reply in own if isinstance(reply, Failure)), None):
                failures.append(f"The regressor {name} was left out: {failure.cause}")
            else:
                fitted[name] = [reply.model for reply in own if isinstance(reply, RegressionResult)]
        if not fitted:
            raise InputError(f"no regressor could be fitted. {failures[0]}")
        for text in failures:
            optnet.warn(text)
        return fitted


def _held_out(training: TrainingSet, folds: list[tuple[IntArray, IntArray]], models: list[Model]) -> FloatArray:
    pairs = zip(folds, models, strict=True)
    return np.concatenate([model.predict_rows(training.table, training.rows[held])[:, 0] for (_, held), model in pairs])
