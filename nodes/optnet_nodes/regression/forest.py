"""The random forest, with the paper's three parameters."""

from math import ceil
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

import optnet
from optnet import Message, serves

from .problem import RegressionProblem
from .regressor import Regressor
from .result import RegressionResult
from .subsets import SubsetErrors, Subsets, Suggestions, leading, spread_sizes
from .training import TrainingSet

Ratio = Annotated[float, Field(gt=0, le=1)]
Trees = Annotated[int, Field(ge=1, le=100_000)]
_TRIAL_VOTES = 6000
_CLOSE_ENOUGH = 0.005
"""A forest has enough trees when its error is within this share of an endless forest's."""


class ForestSettings(Message):
    """The settings of `RandomForest`, as a message."""

    row_ratio: Ratio
    feature_ratio: Ratio
    trees: Trees
    leaf_rows: PositiveInt = 1


class ForestRequest(Message):
    """A forest to grow or to try. What is not given is as the node has it."""

    training: TrainingSet
    row_ratio: Ratio | None = None
    feature_ratio: Ratio | None = None
    trees: Trees | None = None


class ForestTrial(Message):
    """What a few trees tell of a forest."""

    estimated_error: float
    """The mean absolute error to expect."""
    enough_trees: int | None = None
    """How many trees come within 0.5% of an endless forest's error, where out-of-bag rows can tell."""
    work: float
    """What the trial cost."""


class ForestResult(RegressionResult):
    """A forest and its settings."""

    settings: ForestSettings | None = None
    """R (`row_ratio`), M (`feature_ratio`) and the number of `trees`."""

    def facts(self) -> dict[str, object]:
        if self.settings is None:
            return super().facts()
        ratios = f"R = {self.settings.row_ratio:.3g} of the rows, M = {self.settings.feature_ratio:.3g} of the columns"
        return super().facts() | {"Settings": f"{ratios}, {self.settings.trees} trees"}


class RandomForest(Regressor):
    """A random forest whose trees each draw rows without replacement. Out-of-bag rows estimate its error."""

    row_ratio: Ratio = 0.7
    """R, the share of the rows that each tree draws. Above 0.9 too few are left out, and errors are cross-validated."""
    feature_ratio: Ratio = 0.5
    """M, the share of the columns among which each split chooses."""
    trees: Trees = 100
    """How many trees to grow for each target."""
    leaf_rows: PositiveInt = 1
    """The fewest rows in a leaf."""

    honours_directions: ClassVar[bool] = True

    def fit(self, problem: RegressionProblem) -> ForestResult:
        """Learn from the training rows, test on the others, then refit on all."""
        return self.fit_as(ForestResult, problem)

    def learn(self, training: TrainingSet) -> ForestResult:
        return self.grow(ForestRequest(training=training))

    @serves
    def score(self, subsets: Subsets) -> SubsetErrors:
        """Estimate each subset's error from a small forest."""
        trials = [self.trial(ForestRequest(training=subsets.training.only(names))) for names in subsets.features()]
        return SubsetErrors(
            errors=np.array([trial.estimated_error for trial in trials]), work=sum(t.work for t in trials)
        )

    @serves
    def suggest(self, training: TrainingSet) -> Suggestions:
        """Give all features, and ever fewer of the most important."""
        from .trees import Grower

        grower = Grower(training, self._settings(ForestRequest(training=training)))
        grower.try_out(_trial_trees(training, self.row_ratio), optnet.rng())
        ranked = np.argsort(-grower.importances(), kind="stable")
        masks = leading(training, ranked, spread_sizes(len(ranked)))
        return Suggestions(masks=masks, work=grower.work, work_each=grower.work)

    @serves
    def grow(self, request: ForestRequest) -> ForestResult:
        """Grow a forest on prepared rows."""
        from .trees import Grower

        training, settings = request.training, self._settings(request)
        grower = Grower(training, settings)
        model = grower.forest(optnet.rng())
        estimate = grower.out_of_bag() if training.estimate in (None, "own") else None
        return ForestResult(
            features=training.features,
            model=model,
            estimated_error=estimate.error(len(model.roots), training) if estimate else None,
            work=grower.work,
            settings=settings.replace(trees=len(model.roots)),
        )

    @serves
    def trial(self, request: ForestRequest) -> ForestTrial:
        """Estimate a forest's error from a few of its trees."""
        from .trees import Grower

        training, settings = request.training, self._settings(request)
        few = _trial_trees(training, settings.row_ratio)
        if training.features and training.estimate in (None, "own"):
            grower = Grower(training, settings)
            if grower.out_of_bag_is_fair:
                # Trials on the same rows share their random numbers, so their differences are less noisy.
                grower.try_out(few, np.random.default_rng(training.split_seed))
            if estimate := grower.out_of_bag():
                return ForestTrial(
                    estimated_error=estimate.error(settings.trees, training),
                    enough_trees=ceil((estimate.variance / estimate.squared).max() / (2 * _CLOSE_ENOUGH)),
                    work=grower.work,
                )
        small = RandomForest(**settings.field_values() | {"trees": min(settings.trees, 12)})
        error, work = small.assess(training)
        return ForestTrial(estimated_error=error, work=work)

    def _settings(self, request: ForestRequest) -> ForestSettings:
        given = {name: value for name, value in request.field_values().items() if value is not None}
        return ForestSettings(**{name: given.get(name, getattr(self, name)) for name in ForestSettings.model_fields})


def _trial_trees(training: TrainingSet, row_ratio: float) -> int:
    """Enough trees for two out-of-bag votes on every row, and more on a small table, where errors are noisier."""
    rows = len(training.rows)
    votes, affordable = np.clip(_TRIAL_VOTES / rows, 2, 16), max(20, 60_000 // (rows + 500))
    return int(np.clip(round(votes / max(1 - row_ratio, 0.1)), 8, affordable))
