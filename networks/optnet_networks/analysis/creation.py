"""Model creation: several regressors side by side, each with its predictions for rows that it never saw."""

import numpy as np
from pydantic import Field, PositiveInt

import optnet
from optnet import BoolArray, Failure, FloatArray, InputError, IntArray, Message, Node, calls, serves
from optnet_nodes.regression import Model, RegressionProblem, RegressionResult, TrainingSet
from optnet_nodes.regression.gaussian_process import Refit
from optnet_nodes.regression.preparation import prepare

from .blend import blend_weights

_CLOSE = 1.25
"""As a multiple of the best error."""
_CHEAP, _DEAR = 0.4, 2.0
"""As multiples of the work of the regressors that are needed."""
_FEWEST_UNITS = 30
"""Fewer independent held-out rows rule no regressor out."""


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

    def unseen(self, subset: BoolArray) -> FloatArray:
        """The subset's blend at each row, with weights that have not seen that row either."""
        predicted = self.predicted[..., subset]
        parts = self.folds if self.folds.any() else np.arange(len(predicted)) * 2 // len(predicted)
        blended = np.empty_like(self.measured)
        for part in np.unique(parts):
            held = parts == part
            blended[held] = (predicted[held] * blend_weights(predicted[~held], self.measured[~held])).sum(axis=2)
        return blended


class ModelPool(Message):
    """The models fitted to all rows, by target and then in the order of `evidence.names`."""

    models: tuple[tuple[Model, ...], ...]
    evidence: Evidence
    dropped: dict[str, float] = {}
    """The regressors that left after a fold or two, each with its error there as a multiple of the best one's."""


Fits = list[list[RegressionResult]]
"""One regressor's, by set of rows and by target."""


class ModelCreation(Node):
    """Fits every connected regressor to a fold, and those that show promise to the other folds and to all rows."""

    folds: int = Field(5, ge=2)
    """Into how many parts the rows are split; more, if each would still hold `evidence_rows`."""
    evidence_rows: PositiveInt = 800
    """No more folds are fitted once this many rows have been held out."""
    least_gain: float = Field(0.06, ge=0, le=1)
    """A regressor stays while it might remove this share of the others' squared error; 0 keeps them all."""

    regress = calls(RegressionProblem, RegressionResult, many=True)
    fit_again = calls(Refit, RegressionResult, many=True, beside="regress")

    @serves
    def create(self, problem: RegressionProblem) -> ModelPool:
        training = prepare(problem.replace(test_fraction=0)).training
        folds = training.folds(max(self.folds, len(training.rows) // self.evidence_rows))
        folds = folds[: 1 + np.searchsorted(np.cumsum([len(held) for _, held in folds]), self.evidence_rows)]
        parts = [*(training.take(kept) for kept, _ in folds), training]
        fits: dict[str, Fits] = {name: [] for name in self.regress.servers}
        dropped: dict[str, float] = {}
        for heat in filter(None, (parts[:1], parts[1:2], parts[2:])):
            if not (further := self._fit(heat, fits)):
                break  # the models of the last fold stand in for those of all rows
            fits = further
            evidence = _evidence(training, [held for _, held in folds], fits)
            if heat[-1] is training or optnet.stopping():
                break
            units = len(np.unique(training.units[np.concatenate([held for _, held in folds])[: len(evidence.rows)]]))
            if self.least_gain and units >= _FEWEST_UNITS:
                work = np.array([sum(fit.work for fit in own[0]) or np.inf for own in fits.values()])
                dropped |= _outrun(evidence, np.sqrt(self.least_gain) - 1 / np.sqrt(units), work)
                fits = {name: own for name, own in fits.items() if name not in dropped}
        kept = np.isin(evidence.names, list(fits))
        return ModelPool(
            models=tuple(zip(*([fit.model for fit in own[-1]] for own in fits.values()), strict=True)),
            evidence=evidence.replace(names=tuple(fits), predicted=evidence.predicted[..., kept]),
            dropped=dropped,
        )

    def _fit(self, parts: list[TrainingSet], earlier: dict[str, Fits]) -> dict[str, Fits]:
        """The earlier fits and one more per part, for each regressor that answered every request."""
        targets = parts[0].targets
        sets = [part.replace(targets=(target,)) for part in parts for target in targets]
        warm = [name for name, own in earlier.items() if own and name in self.fit_again.servers]
        cold = [name for name in earlier if name not in warm]
        refits = [
            Refit(training=each, learned=fit)
            for name in warm
            for each, fit in zip(sets, earlier[name][-1] * len(parts), strict=True)
        ]
        replies = [
            *self.fit_again.attempt(refits, [name for name in warm for _ in sets]),
            *self.regress.attempt([each.problem() for each in sets] * len(cold), [name for name in cold for _ in sets]),
        ]
        fits, failures = {}, []
        for name in earlier:
            own = replies[[*warm, *cold].index(name) * len(sets) :][: len(sets)]
            answers = [reply for reply in own if not isinstance(reply, Failure)]
            if failure := next((reply for reply in own if isinstance(reply, Failure)), None):
                failures.append(f"The regressor {name} failed: {failure.cause}")
            else:
                fits[name] = earlier[name] + [
                    answers[at : at + len(targets)] for at in range(0, len(own), len(targets))
                ]
        if not fits and not any(earlier.values()):
            raise InputError(f"no regressor could be fitted. {failures[0]}")
        for text in failures:
            optnet.warn(text)
        return fits


def _evidence(training: TrainingSet, folds: list[IntArray], fits: dict[str, Fits]) -> Evidence:
    """From the folds that have been fitted so far."""
    folds = folds[: min(map(len, fits.values()))]
    held = np.concatenate(folds)
    predicted = [
        np.block(
            [
                [fit.model.predict_rows(training.table, training.rows[rows]) for fit in by_target]
                for rows, by_target in zip(folds, own, strict=False)
            ]
        )
        for own in fits.values()
    ]
    return Evidence(
        names=tuple(fits),
        targets=training.targets,
        rows=training.rows[held],
        folds=np.repeat(np.arange(len(folds)), list(map(len, folds))),
        measured=training.y[held],
        predicted=np.stack(predicted, axis=2),
    )


def _outrun(evidence: Evidence, least_correlation: float, work: FloatArray) -> dict[str, float]:
    """The regressors that no target needs, each with its error as a multiple of the best one's."""
    errors = evidence.predicted - evidence.measured[..., None]
    needed = {j for own in np.moveaxis(errors, 1, 0) for j in _needed(own, least_correlation)}
    sizes = np.abs(errors).mean(axis=0) + 1e-12 * (evidence.measured.std(axis=0)[:, None] + 1e-100)
    ratios = (sizes / sizes.min(axis=1, keepdims=True)).min(axis=0)
    # A fold can mislead, so a close rival stays unless it is dear; and so does any second opinion that costs little.
    affordable = np.where(ratios < _CLOSE, _DEAR, _CHEAP) * work[list(needed)].sum()
    needed.update(np.flatnonzero(work < affordable).tolist())
    return {name: float(ratios[j]) for j, name in enumerate(evidence.names) if j not in needed}


def _needed(errors: FloatArray, least_correlation: float) -> list[int]:
    """The best column, and then one by one those that would improve the blend so far.

    A move towards another model removes the share r² of the squared error, where r is their correlation.
    """
    needed = [int(np.abs(errors).mean(axis=0).argmin())]
    while len(needed) < errors.shape[1]:
        left = errors[:, needed] @ blend_weights(errors[:, None, needed], np.zeros((len(errors), 1)))[0]
        moves = left[:, None] - errors
        correlations = left @ moves / (np.linalg.norm(left) * np.linalg.norm(moves, axis=0) + np.finfo(float).tiny)
        correlations[needed] = -np.inf
        if correlations.max() <= least_correlation:
            break
        needed.append(int(correlations.argmax()))
    return needed
