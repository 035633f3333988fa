"""What every router shares: where its delay model comes from."""

from abc import abstractmethod

from optnet import InputError, Node, calls

from ..delay.contract import DelayModel, DelayRequest
from ..delay.formulas import MM1Delay, standard_model
from .contract import Objective, RoutingRequest, RoutingResult


class Router(Node):
    """A node that routes under the request's delay model, or else the connected node's, or else the standard one."""

    delay = calls(DelayRequest, DelayModel, optional=True)  # type: ignore[type-abstract]

    @abstractmethod
    def route(self, request: RoutingRequest) -> RoutingResult:
        """Serve this as a port."""

    def model_for(self, request: RoutingRequest) -> tuple[DelayModel, Objective]:
        """The delay model and the objective of a request."""
        problem, model = request.problem, request.model
        if model is None:
            model = self.delay(DelayRequest(problem=problem)) if self.delay.servers else standard_model(problem)
        if not model.increasing:
            raise InputError(f"the delay model {model.name} is not known to increase with load, which routing needs")
        model = model.suited(problem, lambda free: self.route(RoutingRequest(problem=free, model=MM1Delay())).routing)
        return model, request.objective or ("congestion" if model.hard_capacity else "equilibrium")
