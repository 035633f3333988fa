"""Ordinary least squares."""

from typing import ClassVar, Literal

import numpy as np

from optnet import InputError, serves

from .design import Design
from .least_squares import solve
from .regressor import Regressor
from .result import RegressionResult
from .subsets import SubsetErrors, Subsets, Suggestions, leading, spread_sizes
from .training import TrainingSet


class OLS(Regressor):
    """Ordinary least squares. It scores whole populations of subsets from one Gram matrix."""

    degree: Literal[1, 2] = 1
    """With 2, the model also has the product of every two features, and the square of each."""

    honours_directions: ClassVar[bool] = True

    def learn(self, training: TrainingSet) -> RegressionResult:
        design = Design(training, self.degree)
        work = 300 + design.count * design.width * (design.width + 200) / 40_000
        return RegressionResult(features=training.features, model=design.model(solve(design)), work=work)

    def assess(self, training: TrainingSet) -> tuple[float, float]:
        reply = self.score(Subsets(training=training, masks=np.ones((1, len(training.features)), bool)))
        return reply.errors[0], reply.work

    def check(self, training: TrainingSet) -> None:
        super().check(training)
        self._check_directions(training)

    def _check_directions(self, training: TrainingSet) -> None:
        if self.degree > 1 and training.directions.any():
            raise InputError("OLS with degree 2 cannot keep a model monotone; degree 1 and MonotoneMLP can")

    @serves
    def score(self, subsets: Subsets) -> SubsetErrors:
        """Estimate each subset's error, by default with an information criterion."""
        from .gram import scorer

        self._check_directions(subsets.training)
        return scorer(subsets.training, self.degree).score(subsets)

    @serves
    def suggest(self, training: TrainingSet) -> Suggestions:
        """Give the best subset that forward selection finds, and others along its path."""
        from .gram import scorer, subset_work

        ranked, best, work = scorer(training, self.degree).forward_path()
        masks = leading(training, ranked, [best, best + 1, best - 1, len(ranked), *spread_sizes(max(best, 1))])
        return Suggestions(masks=masks, work=work, work_each=subset_work(len(ranked)))
