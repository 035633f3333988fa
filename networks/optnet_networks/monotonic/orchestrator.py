"""The orchestrator of monotone regression."""

from typing import ClassVar

import optnet
from optnet import InputError
from optnet_nodes.monotone import Guarantee
from optnet_nodes.regression import RegressionProblem, RegressionResult, Regressor, TrainingSet

from .result import MonotoneRegressionResult
from .sweeps import Sweep


class MonotoneRegression(Regressor):
    """Has a regressor fit a monotone model, checks it along each column, and reports its guarantee."""

    regress = optnet.calls(RegressionProblem, RegressionResult)

    honours_directions: ClassVar[bool] = True
    selects_features: ClassVar[bool] = True

    @optnet.serves
    def fit(self, problem: RegressionProblem) -> MonotoneRegressionResult:
        """Learn from the training rows, test on the others, then refit on all."""
        return self.fit_as(MonotoneRegressionResult, problem)

    def learn(self, training: TrainingSet) -> MonotoneRegressionResult:
        fitted = self.regress(training.problem(max_features=training.max_features))
        # A regressor that cannot keep to directions must refuse them, so a model that says nothing has them built in.
        built_in = Guarantee.of(training.only(fitted.features), "construction")
        guarantee = getattr(fitted.model, "guarantee", built_in)
        directed = [name for name in fitted.features if name in training.increasing + training.decreasing]
        sweeps = tuple(Sweep.through(fitted.model, training, name) for name in directed)
        wrong_steps = {sweep.column: sweep.wrong_steps() for sweep in sweeps}
        for name in guarantee.increasing + guarantee.decreasing:
            if wrong_steps[name]:
                raise InputError(f"the regressor accepted the direction of {name!r}, but its model goes against it")
        return MonotoneRegressionResult(
            features=fitted.features,
            model=fitted.model,
            evaluations=fitted.evaluations,
            work=fitted.work,
            guarantee=guarantee,
            wrong_steps=wrong_steps,
            sweeps=sweeps,
        )

    def assess(self, training: TrainingSet) -> tuple[float, float]:
        """The regressor owns the estimate."""
        problem = training.problem(max_features=training.max_features, estimate=training.estimate, estimate_only=True)
        reply = self.regress(problem)
        assert reply.estimated_error is not None
        return reply.estimated_error, reply.work
