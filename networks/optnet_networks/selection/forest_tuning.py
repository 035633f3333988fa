"""The orchestrator that tunes a random forest: the inner network of the optimization-networks paper's Figure 4."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

import optnet
from optnet import FloatArray, Message, Section
from optnet_nodes.regression import (
    ForestRequest,
    ForestResult,
    ForestTrial,
    Model,
    RegressionProblem,
    RegressionResult,
    Regressor,
    TrainingSet,
)
from optnet_nodes.regression.forest import Trees
from optnet_nodes.search import BoxSpace, Budget, Candidates, History, Scores, SearchRequest, SearchResult

ROW_RATIOS = (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
FEATURE_RATIOS = (0.1, 0.2, 1 / 3, 0.5, 0.75, 1.0)


class Tuning(Message):
    """What a search for settings is about. A candidate is a position in `ROW_RATIOS` and one in `feature_ratios`."""

    training: TrainingSet
    feature_ratios: tuple[float, ...]
    trees: int

    def request(self, candidate: FloatArray) -> ForestRequest:
        """The forest that a candidate stands for."""
        rows, features = ROW_RATIOS[int(candidate[0])], self.feature_ratios[int(candidate[1])]
        return ForestRequest(training=self.training, row_ratio=rows, feature_ratio=features, trees=self.trees)


class TuningResult(ForestResult):
    """The best settings found, and their forest."""

    history: History | None = Field(default=None, exclude=True)

    def facts(self) -> dict[str, object]:
        return super().facts() | {"Settings tried": self.evaluations}

    def sections(self) -> Sequence[Section]:
        return [*super().sections(), *([self.history.section("estimated error")] if self.history else [])]


class ForestTuning(Regressor):
    """Searches R and M by the out-of-bag errors of small forests, and takes the number of trees from their variance."""

    min_trees: Trees = 50
    """The fewest trees to deliver."""
    max_trees: Trees = 200
    """The most trees to deliver."""
    budget: Budget = Budget(evaluations=12, work=30e6)
    """When the search stops."""

    search = optnet.calls(SearchRequest, SearchResult)
    grow = optnet.calls(ForestRequest, ForestResult)
    trial = optnet.calls(ForestRequest, ForestTrial, beside="grow")

    honours_directions: ClassVar[bool] = True

    def fit(self, problem: RegressionProblem) -> TuningResult:
        """Tune on the training rows, test that forest, then grow one with the same settings on all rows."""
        return self.fit_as(TuningResult, problem)

    def learn(self, training: TrainingSet) -> TuningResult:
        tuning, found = self._search(training)
        best = tuning.request(found.best)
        trial = self.trial(best)
        trees = min(max(trial.enough_trees or self.max_trees, self.min_trees), self.max_trees)
        forest = self.grow(best.replace(trees=trees))
        return TuningResult(
            features=forest.features,
            model=forest.model,
            settings=forest.settings,
            estimated_error=forest.estimated_error or found.score,
            evaluations=found.evaluations,
            work=found.work + trial.work + forest.work,
            history=found.history,
        )

    def refit(self, everything: TrainingSet, learned: RegressionResult) -> RegressionResult:
        chosen = {name: learned["settings"][name] for name in ("row_ratio", "feature_ratio", "trees")}
        forest = self.grow(ForestRequest(training=everything, **chosen))
        return learned.replace(model=forest.model, work=learned.work + forest.work)

    def untuned(self, training: TrainingSet) -> Model:
        return self.grow(ForestRequest(training=training)).model

    def assess(self, training: TrainingSet) -> tuple[float, float]:
        if not training.features:
            return super().assess(training)
        _, found = self._search(training)
        return found.score, found.work

    @optnet.serves
    def evaluate(self, candidates: Candidates[Tuning]) -> Scores:
        """Score settings."""
        trials = self.trial.map(map(candidates.subject.request, candidates.values))
        return Scores(
            values=np.array([trial.estimated_error for trial in trials]), work=sum(trial.work for trial in trials)
        )

    def _search(self, training: TrainingSet) -> tuple[Tuning, SearchResult]:
        # Ratios that round to the same number of columns would be the same trial.
        width = len(training.encoding.owners)
        ratios = np.unique(np.maximum(1, np.round(np.multiply(FEATURE_RATIOS, width)))) / width
        tuning = Tuning(training=training, feature_ratios=tuple(ratios.tolist()), trees=self.max_trees)
        space = BoxSpace(
            low=np.zeros(2), high=np.array([len(ROW_RATIOS), len(ratios)]) - 1.0, kinds=("integer", "integer")
        )
        starts = np.array([[ROW_RATIOS.index(ratio), np.abs(ratios - 0.5).argmin()] for ratio in (0.8, 0.3)])
        return tuning, self.search(SearchRequest(space=space, subject=tuning, starts=starts, budget=self.budget))
