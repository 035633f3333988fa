"""The orchestrator of monotone regression."""

import optnet
from optnet import InputError
from optnet_nodes.monotone import Guarantee
from optnet_nodes.regression import RegressionProblem, RegressionResult
from optnet_nodes.regression.preparation import prepare

from .result import MonotoneRegressionResult
from .sweeps import Sweep


class MonotoneRegression(optnet.Node):
    """Has a regressor fit a monotone model, checks it along each column, and reports its guarantee."""

    regress = optnet.calls(RegressionProblem, RegressionResult)

    @optnet.serves
    def fit(self, problem: RegressionProblem) -> MonotoneRegressionResult:
        """Learn from the training rows, test on the others, then refit on all."""
        prepared = prepare(problem)
        # The regressor tests and refits by itself, so that its refit can go on from what it has learned.
        fitted = self.regress(problem.replace(split_seed=prepared.training.split_seed))
        result = MonotoneRegressionResult(**{name: fitted[name] for name in RegressionResult.model_fields})
        if not fitted.features:
            return result
        rows = prepared.everything(fitted.features)
        # A regressor that cannot keep to directions must refuse them, so a model that says nothing has them built in.
        guarantee = getattr(fitted.model, "guarantee", Guarantee.of(rows, "construction"))
        directed = [name for name in fitted.features if name in rows.increasing + rows.decreasing]
        sweeps = tuple(Sweep.through(fitted.model, rows, name) for name in directed)
        wrong_steps = {sweep.column: sweep.wrong_steps() for sweep in sweeps}
        for name in guarantee.increasing + guarantee.decreasing:
            if wrong_steps[name]:
                raise InputError(f"the regressor accepted the direction of {name!r}, but its model goes against it")
        return result.replace(guarantee=guarantee, wrong_steps=wrong_steps, sweeps=sweeps)
