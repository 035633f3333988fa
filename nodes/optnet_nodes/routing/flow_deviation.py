"""The flow-deviation router."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

import optnet

from .audit import audited
from .contract import RoutingRequest, RoutingResult
from .router import Router
from .start import check_start


class FlowDeviation(Router):
    """Routes demands on generated paths, each within its delay bound, by flow deviation in an augmented Lagrangian."""

    method: Literal["newton", "classic"] = "newton"
    """How flow deviates: by Newton steps between paths, or by the far slower step of Fratta, Gerla and Kleinrock."""
    gap: float = Field(default=1e-7, ge=1e-13, lt=1)
    """The relative gap at which flows count as optimal."""
    effort: NonNegativeFloat = Field(default=1.0, le=1e6)
    """Scales the budget of the search for better paths: 0 takes the first, and above 1 it looks wider."""
    max_iterations: PositiveInt | None = None
    """Return the best routing so far after this many steps."""
    max_seconds: PositiveFloat | None = None
    """Return the best routing so far after this time."""

    @optnet.serves
    def route(self, request: RoutingRequest) -> RoutingResult:
        from .solver.flows import Flows
        from .solver.objectives import first_merit
        from .solver.solve import Options, Solver

        model, objective = self.model_for(request)
        if request.start is not None:
            check_start(request.problem, request.start)
        deadline = optnet.Deadline(self.max_seconds)

        def halted(iterations: int) -> bool:
            if iterations == self.max_iterations or deadline.passed():
                optnet.warn("the router stopped at its limit of iterations or time, so a better routing may exist")
                return True
            return optnet.stopping()

        flows = Flows(request.problem, model, first_merit(objective, model), halted)
        solver = Solver(request, flows, objective, Options(self.gap, self.effort, self.method == "classic"))
        routing = solver.run()
        found = solver.relaxation
        # Where classes delay each other unequally, an equilibrium minimizes nothing.
        has_bound = found.proof is None and not (objective == "equilibrium" and model.by_class)
        has_gap = solver.relaxed and found.proof is None and objective in ("congestion", "equilibrium")
        return audited(
            request.problem,
            routing,
            model,
            objective,
            proof=found.proof,
            lower_bound=found.lower_bound if has_bound else None,
            iterations=flows.iterations,
            relative_gap=found.gap if has_gap else None,
        )
