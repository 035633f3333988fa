"""The orchestrator between a search for binary vectors and a regressor: Figure 2 of the optimization-networks paper."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np
from pydantic import Field, NonNegativeFloat

import optnet
from optnet import BoolArray, Chart, Failure, Grid, IntArray, Message, Section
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
from optnet_nodes.search import BinarySpace, Budget, Candidates, Flips, History, Scores, SearchRequest, SearchResult

_ROWS_PER_FEATURE = 20
"""Random subsets are kept small enough for the rows to tell them apart."""


class Selection(Message):
    """What a search for features is about. Its candidates have a place for each feature that is not required."""

    training: TrainingSet
    price: float
    """What each feature adds to a score."""
    work_each: float = 0.0

    @cached_property
    def free(self) -> IntArray:
        """The positions of the features that the search decides on."""
        features = self.training.features
        return np.delete(np.arange(len(features)), [features.index(name) for name in self.training.include])

    def masks(self, candidates: BoolArray) -> BoolArray:
        """The candidates with the required features put in."""
        if not self.training.include:
            return candidates
        masks = np.ones((len(candidates), len(self.training.features)), bool)
        masks[:, self.free] = candidates
        return masks


class FrontPoint(Message):
    """The best subset found of its size."""

    estimated_error: float
    features: tuple[str, ...]


class SelectionResult(RegressionResult):
    """The chosen features and their model."""

    front: tuple[FrontPoint, ...] = ()
    """Error against size: the subsets that no smaller one beats, smallest first."""
    stop_reason: str = ""
    """Why the search ended."""
    regressor: dict[str, Any] = {}
    """What else the regressor says of the model, such as its `settings`."""
    history: History | None = Field(None, exclude=True)

    def facts(self) -> dict[str, object]:
        return super().facts() | {"Subsets fitted": f"{self.evaluations:,} (stopped by: {self.stop_reason})"}

    def sections(self) -> Sequence[Section]:
        sections = [*super().sections()]
        if self.front:
            sizes, errors = [len(point.features) for point in self.front], [p.estimated_error for p in self.front]
            curve = {"x": sizes, "y": errors, "mode": "lines+markers"}
            chart = Chart("The best subset found of each size", [curve], x="features", y="estimated error")
            sections.append(Section("Error against number of features", [chart, self.tables()["front"]]))
        return [*sections, self.history.section("estimated error")] if self.history else sections

    def tables(self) -> Mapping[str, Grid]:
        rows = [[len(point.features), point.estimated_error, ", ".join(point.features)] for point in self.front]
        return {**super().tables(), "front": Grid(["size", "estimated error", "features"], rows)}


class FeatureSelection(Regressor):
    """Turns a search's binary vectors into regression problems, and the regressor's errors into scores."""

    estimate: Estimate = "own"
    """How the regressor judges a subset: its own best way, the MAE on half of the rows, or that over five folds."""
    size_penalty: NonNegativeFloat = 0.0
    """What each feature adds to a subset's error, as a share of the error of the mean."""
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
        front = found.front
        points = zip(front.objectives[:, 0], selection.masks(front.values), strict=True) if front else ()  # type: ignore[index]
        return self._fitted(
            training.only(_names(training, selection.masks(found.best[None])[0])),
            SelectionResult,
            spent=starts.work + found.work,
            estimated_error=found.score - price * (found.best.sum() + len(training.include)),
            evaluations=found.evaluations,
            front=[FrontPoint(estimated_error=error, features=_names(training, mask)) for error, mask in points][::-1],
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
        return Scores(
            values=reply.errors + selection.price * sizes,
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
        return SearchRequest(space=space, subject=selection, starts=rows, budget=self.budget, keep=1)

    def _fitted(self, training: TrainingSet, build: Any, spent: float = 0.0, **fields: Any) -> SelectionResult:
        fit = self.regress(training.problem())
        extras = type(fit).model_fields.keys() - RegressionResult.model_fields.keys()
        said = {name: value for name, value in fit.to_json().items() if name in extras} if extras else {}
        result = build(features=fit.features, model=fit.model, work=spent + fit.work, regressor=said, **fields)
        return cast(SelectionResult, result)


def _names(training: TrainingSet, mask: BoolArray) -> tuple[str, ...]:
    return tuple(map(training.features.__getitem__, np.flatnonzero(mask).tolist()))
