"""The orchestrator between a search for binary vectors and a regressor: Figure 2 of the optimization-networks paper."""

from collections.abc import Callable
from typing import Any, ClassVar, cast

import numpy as np
from pydantic import NonNegativeFloat

import optnet
from optnet import BoolArray, Failure, IntArray
from optnet_nodes.regression import (
    Model,
    RegressionProblem,
    RegressionResult,
    Regressor,
    SubsetErrors,
    Subsets,
    Suggestions,
    TrainingSet,
    score_subsets,
)
from optnet_nodes.regression.problem import Estimate
from optnet_nodes.regression.subsets import leading, spread_sizes
from optnet_nodes.search import BinarySpace, Budget, Candidates, Flips, Scores, SearchRequest, SearchResult

from .selection import Selection, SelectionResult

_LUCK = 3
_FINALISTS = 4
_FINAL_ROUNDS = 4
_ROWS_PER_FEATURE = 20
"""Random subsets are kept small enough for the rows to tell them apart."""


class FeatureSelection(Regressor):
    """Turns a search's binary vectors into regression problems, and the regressor's errors into scores."""

    estimate: Estimate = "own"
    """How the regressor judges a subset: its own best way, the MAE on half of the rows, or that over five folds."""
    size_penalty: NonNegativeFloat | None = None
    """What each feature adds to a subset's score, as a share of the mean's error; by default, enough to offset luck."""
    warm_start: bool = True
    """Whether the search starts from subsets that the regressor suggests, such as a stepwise solution."""
    budget: Budget = Budget(work=30e6)
    """When the search stops. It counts the regressor's work, so a slow regressor gets fewer subsets."""

    search = optnet.calls(SearchRequest, SearchResult)
    regress = optnet.calls(RegressionProblem, RegressionResult)
    score = optnet.calls(Subsets, SubsetErrors, beside="regress")
    suggest = optnet.calls(TrainingSet, Suggestions, beside="regress")

    honours_directions: ClassVar[bool] = True
    selects_features: ClassVar[bool] = True

    def fit(self, problem: RegressionProblem) -> SelectionResult:
        """Choose features on the training rows, test their model, then refit it on all rows."""
        return self.fit_as(SelectionResult, problem)

    def learn(self, training: TrainingSet) -> SelectionResult:
        training = training.replace(estimate=training.estimate or self.estimate)
        price = self.size_penalty and self.size_penalty * training.error(training.y - training.y.mean(axis=0))
        selection = Selection(training=training, price=price)
        room = (training.max_features or len(training.features)) - len(training.include)
        if room <= 0 or not len(selection.free):
            return self._fitted(training.only(training.include), SelectionResult, stop_reason="exhausted")
        starts = self._starts(training)
        found = self.search(self._request(selection, starts, room))
        best, error, work = self._winner(selection, found)
        return self._fitted(
            training.only(selection.names(best)),
            SelectionResult,
            spent=starts.work + found.work + work,
            estimated_error=error,
            evaluations=found.evaluations,
            front=selection.front(found),
            stop_reason=found.stop_reason,
            history=found.history,
        )

    def refit(self, everything: TrainingSet, learned: RegressionResult) -> RegressionResult:
        return self._fitted(everything, learned.replace, spent=learned.work)

    def untuned(self, training: TrainingSet) -> Model | None:
        (fit,) = self.regress.attempt([training.problem()])
        return None if isinstance(fit, Failure) else fit.model

    @optnet.serves
    def evaluate(self, candidates: Candidates[Selection]) -> Scores:
        """Score binary vectors."""
        selection = candidates.subject
        masks = selection.masks(candidates.values)
        return self._scores(selection, Subsets(training=selection.training, masks=masks), masks.sum(axis=1))

    @optnet.serves
    def evaluate_flips(self, flips: Flips[Selection]) -> Scores:
        """Score one vector's neighbours without spelling them out."""
        selection, positions = flips.subject, flips.positions
        around = selection.masks(flips.around[None])
        changes = np.append(np.where(flips.around, -1, 1), 0)
        sizes = around.sum() + changes.take(positions[:, 0]) + changes.take(positions[:, 1])
        if selection.training.include:
            positions = np.append(selection.free, -1)[positions]
        return self._scores(selection, Subsets(training=selection.training, masks=around, flips=positions), sizes)

    def _scores(self, selection: Selection, subsets: Subsets, sizes: IntArray) -> Scores:
        reply = score_subsets(subsets, self.score, self.regress, selection.work_each)
        if selection.price is not None:
            values = reply.errors + selection.price * sizes
        elif reply.charges_for_size:
            values = reply.errors
        else:
            # Among many subsets some idle feature always lowers a held-out error, by a share of about 1 / rows.
            values = reply.errors * (1 + _LUCK * sizes / len(selection.training.rows))
        return Scores(
            values=values,
            objectives=np.column_stack([reply.errors, sizes]),
            work=reply.work,
            causes=reply.causes,
        )

    def _starts(self, training: TrainingSet) -> Suggestions:
        count = len(training.features)
        if not self.warm_start:
            return Suggestions(masks=np.empty((0, count), bool), work=0)
        if self.suggest.servers:
            return self.suggest(training)
        from optnet_nodes.regression.gram import scorer

        ranked, best, work = scorer(training).forward_path()
        sizes = [count, best, *spread_sizes(count)]
        return Suggestions(masks=leading(training, [*ranked, *range(count)], sizes), work=work)

    def _request(self, selection: Selection, starts: Suggestions, room: int) -> SearchRequest[Selection]:
        training, size = selection.training, len(selection.free)
        rows = starts.masks[:, selection.free]
        typical = max(1, rows[0].sum() if len(rows) else min(size / 2, len(training.rows) / _ROWS_PER_FEATURE))
        work_each = starts.work_each
        if self.score.servers and not work_each:
            probe = leading(training, selection.free, [int(typical) + len(training.include)])
            work_each = self.score(Subsets(training=training, masks=probe)).work
        selection = selection.replace(work_each=work_each)
        space = BinarySpace(size=size, max_ones=room, typical_ones=typical)
        return SearchRequest(
            space=space, subject=selection, starts=rows, budget=self.budget, keep=1, work_each=work_each
        )

    def _winner(self, selection: Selection, found: SearchResult) -> tuple[BoolArray, float | None, float]:
        """The best candidate, its error, and the work of making sure.

        The best of many noisy estimates was mostly lucky, so the front's best few are judged again on new draws.
        """
        front = found.front
        if front is None or front.objectives is None:
            return found.best, None, 0.0
        order = front.scores.argsort(kind="stable")[:_FINALISTS]
        finalists, errors = front.values[order], front.objectives[order, 0]
        rounds = min(_FINAL_ROUNDS, found.evaluations // (4 * _FINALISTS))
        was_charged_for_luck = selection.price is None and front.scores[order[0]] > errors[0]
        if not was_charged_for_luck or not rounds or len(order) == 1:
            return finalists[0], errors[0], 0.0
        seeds = optnet.rng().integers(1 << 32, size=rounds).tolist()
        redrawn = [selection.replace(training=selection.training.replace(split_seed=seed)) for seed in seeds]
        replies = [self.evaluate(Candidates(values=finalists, subject=subject)) for subject in redrawn]
        scores = np.mean([reply.values for reply in replies], axis=0)
        if np.isfinite(scores).all():
            errors = np.mean([cast(optnet.FloatArray, reply.objectives)[:, 0] for reply in replies], axis=0)
        best = scores.argmin() if np.isfinite(scores).all() else 0
        return finalists[best], errors[best], sum(reply.work for reply in replies)

    def _fitted(
        self, training: TrainingSet, build: Callable[..., RegressionResult], spent: float = 0.0, **fields: Any
    ) -> SelectionResult:
        fit = self.regress(training.problem())
        extras = type(fit).model_fields.keys() - RegressionResult.model_fields.keys()
        said = {name: value for name, value in fit.to_json().items() if name in extras} if extras else {}
        result = build(features=fit.features, model=fit.model, work=spent + fit.work, regressor=said, **fields)
        return cast(SelectionResult, result)
