"""The orchestrator of `delay-model`."""

from typing import Any

import numpy as np
from pydantic import Field, NonNegativeInt

import optnet
from optnet import Node, calls, serves
from optnet_nodes.delay import DelayModel, DelayRequest, LearnedDelay
from optnet_nodes.queueing import InterfaceDelays, InterfaceLoad
from optnet_nodes.regression import RegressionProblem, RegressionResult
from optnet_nodes.routing import RoutingRequest, RoutingResult

from .delay_request import DelayStudy
from .delay_result import DelayModelResult, class_errors
from .samples import Samples, design, measured, simulated


class DelayLearning(Node):
    """Designs loads and has them simulated, or takes measurements; then has features chosen and a model trained."""

    samples: int | None = Field(default=None, ge=50, le=1_000_000)
    """How many loads to simulate; by default 125 for each load and constant that varies, and 125 more."""
    max_constants: NonNegativeInt = 5
    """The most features besides the loads."""

    simulate = calls(InterfaceLoad, InterfaceDelays)
    select = calls(RegressionProblem, RegressionResult)
    regress = calls(RegressionProblem, RegressionResult)
    route = calls(RoutingRequest, RoutingResult)

    @serves
    def learn(self, study: DelayStudy) -> DelayModelResult:
        """Learn a link's delays, and measure the errors on rows that were kept back."""
        samples = self._simulated(study) if study.data is None else measured(study, study.data)
        # One split for both, so that the choice of features never sees the rows that the model is tested on.
        split: dict[str, Any] = {"split_seed": int(optnet.rng().integers(2**31))}
        split |= {"test_rows": study.test_rows} if study.test_rows else {"test_fraction": study.test_fraction}
        features = (*samples.loads, *self._constants(samples, split))
        optnet.progress("training the delay model")
        fitted = self.regress(
            RegressionProblem(
                data=samples.table,
                target=samples.delays,
                features=features,
                include=samples.loads,
                increasing=samples.loads,
                **split,
            )
        )
        model = LearnedDelay(
            regression=fitted.model, loads=samples.loads, packet_bytes=study.packet_bytes, **samples.meaning
        )
        others = getattr(fitted, "models", {})
        return DelayModelResult(
            model=model,
            features=fitted.features,
            guarantee=model.obstacle or fitted.model.guarantee.describe(),  # type: ignore[attr-defined]
            errors=class_errors(model.classes, fitted.holdout),
            notes=fitted.notes,
            candidates=samples.constants,
            contenders=tuple(model.replace(regression=other, label=name) for name, other in others.items()),
            samples=samples.table,
            holdout=fitted.holdout,
        )

    @serves
    def delay(self, request: DelayRequest) -> DelayModel:
        """Learn a model for a problem's links and traffic, with as many sources to a link as a first routing has."""
        problem = request.problem
        first = self.route(RoutingRequest(problem=problem))
        return self.learn(DelayStudy.of(problem, first.routing, test_fraction=0)).model

    def _simulated(self, study: DelayStudy) -> Samples:
        loads = design(study, self.samples)
        optnet.progress("simulating an interface under many loads")
        return simulated(study, loads, self.simulate.map(loads))

    def _constants(self, samples: Samples, split: dict[str, Any]) -> tuple[str, ...]:
        """The constants that help to predict. Delays span decades, so they are judged on their logarithms."""
        if not samples.constants or not self.max_constants:
            return ()
        values = samples.table.values.copy()
        values[:, -len(samples.delays) :] = np.log(values[:, -len(samples.delays) :])
        chosen = self.select(
            RegressionProblem(
                data=samples.table.replace(values=values),
                target=samples.delays,
                include=samples.loads,
                max_features=len(samples.loads) + self.max_constants,
                **split,
            )
        )
        return tuple(name for name in samples.constants if name in chosen.features)
