"""A knapsack solver chooses customers, a travelling-salesman solver routes them, and each learns from the other."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

import optnet
from optnet import BoolArray, IntArray, Message
from optnet_nodes.search import BinarySpace, Budget, Candidates, PermutationSpace, Scores, SearchRequest, SearchResult

from .problem import TourProblem, TourRequest
from .result import TourResult

FEWEST_POLISHED = 30
"""A smaller problem gets as many moves as this, which cost less than the solvers' turns."""
CHOOSING_WORK = 2e4
ROUTING_WORK = 1e3
DETOUR_SHARES = (0, 0.25, 0.5, 1, 2)


class CustomerChoice(Message):
    """The knapsack solver's subject. A choice's travel is estimated from `guide`, a tour that was routed before."""

    problem: TourProblem
    guide: IntArray
    others: IntArray
    """The customers that are not on the guide, in the order in which they are fitted into it."""

    @classmethod
    def along(cls, problem: TourProblem, guide: IntArray, rng: np.random.Generator) -> Self:
        """With the other customers in random order."""
        others = np.delete(np.arange(1, len(problem.names)), guide - 1)
        return cls(problem=problem, guide=guide, others=rng.permutation(others))

    def sketch(self, choices: BoolArray) -> tuple[optnet.FloatArray, IntArray]:
        """The length of a quick tour for each choice, and the last one's stops."""
        from .sketching import sketches

        return sketches(self.problem.legs, self.guide, self.others, np.require(choices, requirements=["C", "W"]))


class VisitOrder(Message):
    """The travelling-salesman solver's subject: the places to put in order."""

    problem: TourProblem
    stops: IntArray


class _Tour(NamedTuple):
    profit: float
    stops: IntArray
    distance: float


class ProfitableTour(optnet.Node):
    """Has customers chosen, given a tour that shows what visits cost, has the choice routed, and polishes the tour."""

    routed_choices: PositiveInt = 1
    """How many of a round's best choices are routed."""
    patience: PositiveInt = 3
    """How many rounds in a row may raise the profit by less than a thousandth."""
    max_rounds: PositiveInt = 100
    """The most rounds."""
    polishing_moves: NonNegativeInt = 200
    """The moves per customer with which each round's tour is annealed. With 0, the two solvers work alone."""

    choose = optnet.calls(SearchRequest, SearchResult)
    route = optnet.calls(SearchRequest, SearchResult)

    @optnet.serves
    def solve(self, request: TourRequest) -> TourResult:
        """Find the tour with the highest profit."""
        from .polishing import map_of, polished

        problem, rng = request.problem, optnet.rng()
        world, moves = map_of(problem), self.polishing_moves * max(len(problem.customers), FEWEST_POLISHED)
        best = latest = nowhere = _Tour(0.0, np.empty(0, np.int64), 0.0)
        profits: list[float] = []
        evaluations = fruitless = 0
        while fruitless < self.patience and len(profits) < self.max_rounds and not (profits and optnet.stopping()):
            # A tour guides the next round for as long as that pays. Then comes a fresh start, or a part of the best.
            guide = latest.stops if latest.profit or fruitless % 2 else _part_of(best.stops, rng)
            tour, spent = self._round(CustomerChoice.along(problem, guide, rng), rng)
            tour = _tour(problem, polished(world, tour.stops, moves, rng))
            evaluations += spent
            latest = tour if _beats(tour, latest) else nowhere
            fruitless = 0 if _beats(tour, best) else fruitless + 1
            best = tour if tour.profit > best.profit else best
            profits.append(best.profit)
            result = _result(problem, best, evaluations, profits)
            optnet.best_so_far(result)
            optnet.progress("rounds", len(profits), best=best.profit)
        return result

    @optnet.serves
    def evaluate_choices(self, choices: Candidates[CustomerChoice]) -> Scores:
        """Minus each choice's estimated profit. An overweight one scores worse than any other, by its excess."""
        problem = choices.subject.problem
        excess = choices.values @ problem.weights[1:] - problem.weight_limit
        fitting = choices.values[excess <= 0]
        travel, _ = choices.subject.sketch(fitting)
        scores = problem.greatest_loss * (1 + excess.clip(0) / (problem.weights.max() or 1))
        scores[excess <= 0] = problem.cost_per_distance * travel - fitting @ problem.profits[1:]
        insertions = fitting[:, choices.subject.others - 1].sum(axis=1) @ fitting.sum(axis=1)
        return Scores(values=scores, work=choices.values.size / 100 + insertions / 500)

    @optnet.serves
    def evaluate_orders(self, orders: Candidates[VisitOrder]) -> Scores:
        """The length of each tour."""
        from .sketching import lengths

        values = lengths(orders.subject.problem.legs, orders.subject.stops, orders.values)
        return Scores(values=values, work=orders.values.size / 500)

    def _round(self, subject: CustomerChoice, rng: np.random.Generator) -> tuple[_Tour, int]:
        """The best tour of one round, and the evaluations that it took."""
        problem = subject.problem
        size = len(problem.customers)
        chosen = self.choose(
            SearchRequest(
                space=BinarySpace(size=size, typical_ones=_typical_stops(problem)),
                subject=subject,
                starts=_likely_choices(subject),
                budget=Budget(stagnation=200 + 10 * size, work=CHOOSING_WORK),
                keep=self.routed_choices,
            )
        )
        choices = chosen.leaders.values if chosen.leaders else chosen.best[None]
        choices = choices[choices.any(axis=1) & (choices @ problem.weights[1:] <= problem.weight_limit)]
        routed = self.route.map(_routing_request(subject, choice, rng) for choice in choices)
        tours = [
            _tour(problem, np.flatnonzero(choice)[order.best] + 1)
            for choice, order in zip(choices, routed, strict=True)
        ]
        best = max(tours, key=lambda tour: tour.profit, default=_tour(problem, subject.guide))
        return best, sum(search.evaluations for search in (chosen, *routed))


def _routing_request(subject: CustomerChoice, choice: BoolArray, rng: np.random.Generator) -> SearchRequest[VisitOrder]:
    """The chosen customers, with quick tours to start from: along the guide, along a part of it and along none."""
    problem, stops = subject.problem, np.flatnonzero(choice) + 1
    guides = _part_of(subject.guide, rng), subject.guide[:0]
    sketchers = [subject, *(CustomerChoice.along(problem, guide, rng) for guide in guides)]
    return SearchRequest(
        space=PermutationSpace(size=len(stops)),
        subject=VisitOrder(problem=problem, stops=stops),
        starts=stops.searchsorted([sketcher.sketch(choice[None])[1] for sketcher in sketchers]),
        budget=Budget(stagnation=100 + 10 * len(stops), work=ROUTING_WORK),
        keep=1,
    )


def _part_of(stops: IntArray, rng: np.random.Generator) -> IntArray:
    """The stops without a random stretch of a fifth to a half of them."""
    from_cut = (np.arange(len(stops)) + int(rng.random() * len(stops))) % max(1, len(stops))
    return stops[from_cut >= rng.uniform(0.2, 0.5) * len(stops)]


def _likely_choices(subject: CustomerChoice) -> BoolArray:
    """The guide's customers, and greedy packings by gain per weight, with more and more regard for detours."""
    problem = subject.problem
    on_tour = np.append(0, subject.guide)
    # A rough price of visiting each customer: the way to the nearest other stop.
    ways = problem.legs[on_tour, 1:] + np.where(on_tour[:, None] == np.arange(1, len(problem.names)), np.inf, 0)
    detours = problem.cost_per_distance * ways.min(axis=0)
    choices = np.zeros((1 + len(DETOUR_SHARES), len(problem.customers)), np.bool_)
    choices[0, subject.guide - 1] = True
    for choice, share in zip(choices[1:], DETOUR_SHARES, strict=True):
        gains = problem.profits[1:] - share * detours
        order = np.argsort(-gains / (problem.weights[1:] + 1e-100), kind="stable")
        choice[order] = (gains[order] > 0) & (problem.weights[1:][order].cumsum() <= problem.weight_limit)
    return choices


def _typical_stops(problem: TourProblem) -> float:
    """How many customers a random choice should have, so that most fit."""
    return max(0.5, 0.8 * len(problem.customers) * min(1, problem.weight_limit / (problem.weights.sum() or 1e-300)))


def _tour(problem: TourProblem, stops: IntArray) -> _Tour:
    distance = float(problem.legs[np.append(0, stops), np.append(stops, 0)].sum())
    return _Tour(float(problem.profits[stops].sum()) - problem.cost_per_distance * distance, stops, distance)


def _beats(tour: _Tour, other: _Tour) -> bool:
    """By enough to be worth more rounds."""
    return tour.profit > 1.001 * other.profit


def _result(problem: TourProblem, tour: _Tour, evaluations: int, profits: list[float]) -> TourResult:
    return TourResult(
        tour=tuple(problem.names[place] for place in tour.stops),
        profit=tour.profit,
        revenue=problem.profits[tour.stops].sum(),
        distance=tour.distance,
        weight=problem.weights[tour.stops].sum(),
        evaluations=evaluations,
        profits_by_round=tuple(profits),
        problem=problem,
    )
