"""The delay contract: a problem in, and out a model of its links' delays under any load."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

from optnet import FloatArray, Message

from ..topologies.problem import RoutingProblem

if TYPE_CHECKING:
    from ..routing.contract import Routing

LinkDelays: TypeAlias = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
"""From `loads[link, class]` in Mbit/s to `delay[link, class]` in ms and `slope[link, class, loading class]`."""

_QUADRATURE_POINTS = 64


class DelayModel(Message):
    """How the delay of each class on a link, without propagation, depends on the link's loads.

    A subclass gives `on`, and says through `increasing` that a router may use it.
    """

    @property
    def name(self) -> str:
        """What a result calls the model."""
        return type(self).__name__

    @property
    def increasing(self) -> bool:
        """Whether it is known that no delay falls when a load rises. Routers refuse other models."""
        return False

    @property
    def by_class(self) -> bool:
        """Whether loads and delays have a column for each of the problem's classes, or one for all traffic."""
        return True

    @property
    def hard_capacity(self) -> bool:
        """Whether a link's load must stay below its capacity. If so, the model is asked about such loads only."""
        return True

    @abstractmethod
    def on(self, problem: RoutingProblem) -> LinkDelays:
        """The function for this problem's links. A solve calls it hundreds of times, so prepare its constants here."""

    def adapted(self, problem: RoutingProblem, routing: "Routing") -> Self:
        """The model with the links' constants as this routing makes them. A formula has none."""
        return self

    def suited(self, problem: RoutingProblem, first_routing: Callable[[RoutingProblem], "Routing"]) -> Self:
        """The model, adapted to a first routing if it still lacks such constants. Routers ask before they solve."""
        return self

    def integral(self, problem: RoutingProblem, loads: FloatArray) -> float:
        """The Beckmann objective without propagation: the delays, integrated from the empty network to `loads`."""
        delays = self.on(problem)
        points, weights = _quadrature()
        return float(
            sum(w / 2 * np.vdot(delays(loads * (p + 1) / 2)[0], loads) for p, w in zip(points, weights, strict=True))
        )


@cache
def _quadrature() -> tuple[FloatArray, FloatArray]:
    return np.polynomial.legendre.leggauss(_QUADRATURE_POINTS)


class DelayRequest(Message):
    """Asks for a `DelayModel` that suits a problem."""

    problem: RoutingProblem
    """The links, their traffic and their classes."""
