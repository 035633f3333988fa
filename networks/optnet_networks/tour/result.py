"""A tour and its accounts."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field

from optnet import Chart, Facts, Grid, Result, Section
from optnet.result import Block

from .problem import TourProblem


class TourResult(Result):
    """The most profitable tour found. It is empty if staying at the depot is best."""

    tour: tuple[str, ...]
    """The customers' names in the order of their visits, without the depot."""
    profit: float
    """The revenue less the cost of travel."""
    revenue: float
    """What the visited customers pay."""
    distance: float
    """The length of the tour, from the depot and back."""
    weight: float
    """The visited customers' weight."""
    evaluations: int
    """How many choices and orders the two solvers tried."""
    profits_by_round: tuple[float, ...] = Field(exclude=True)
    """The best profit after each round."""
    problem: TourProblem = Field(exclude=True)
    """The problem, for the map."""

    def summary(self) -> Sequence[Block]:
        problem = self.problem
        depot = problem.names[0]
        limit = "" if problem.capacity is None else f" of {problem.capacity:,.8g}"
        facts = {
            "Profit": f"{self.profit:,.8g}",
            "Tour": " > ".join((depot, *self.tour, depot)) if self.tour else "none: no tour was found that pays",
            "Customers": f"{len(self.tour)} of {len(problem.customers)}",
            "Revenue": f"{self.revenue:,.8g}",
            "Travel": f"{self.distance:,.8g} at a cost of {self.revenue - self.profit:,.8g}",
            "Weight": f"{self.weight:,.8g}{limit}",
        }
        return [Facts(facts)]

    def sections(self) -> Sequence[Section]:
        rounds = {"x": list(range(1, len(self.profits_by_round) + 1)), "y": self.profits_by_round}
        maps = [] if np.isnan(self.problem.positions).any() else [self._map()]
        return [
            Section("Tour", [*maps, self.tables()["tour"]]),
            Section("Search", [Chart("Convergence", [rounds], x="round", y="best profit")]),
        ]

    def tables(self) -> Mapping[str, Grid]:
        problem, places = self.problem, self._places()
        rows = [
            [
                number,
                problem.names[place],
                *map(float, (problem.legs[previous, place], problem.profits[place], problem.weights[place])),
            ]
            for number, (previous, place) in enumerate(pairwise(places), 1)
        ]
        return {"tour": Grid(["stop", "name", "distance", "profit", "weight"], rows if self.tour else [])}

    def _places(self) -> list[int]:
        place_of = {name: place for place, name in enumerate(self.problem.names)}
        return [0, *(place_of[name] for name in self.tour), 0]

    def _map(self) -> Chart:
        problem, visited = self.problem, self._places()

        def trace(name: str, places: list[int], mode: str, **marker: Any) -> dict[str, Any]:
            x, y = problem.positions[places].T
            text = [problem.names[place] for place in places]
            return {"name": name, "x": x, "y": y, "text": text, "mode": mode, "marker": marker}

        traces = [
            trace("left out", sorted({*range(len(problem.names))} - {*visited}), "markers", color="gray", size=7),
            trace("tour", visited, "lines+markers", size=9),
            trace("depot", [0], "markers", symbol="square", size=13),
        ]
        return Chart("The tour", traces, x="x", y="y", layout={"yaxis": {"scaleanchor": "x"}})
