"""Improving a tour's choice and its order together, which neither solver can do alone."""

import numpy as np

import optnet
from optnet import IntArray

from .problem import TourProblem
from .rebuilding import NEXT, OFF, PREVIOUS, Map, Ring, anneal

_HOT, _COLD = 1.2, 0.05
"""Temperatures, in mean costs of a leg."""
_MOVES_PER_CALL = 20_000


def map_of(problem: TourProblem) -> Map:
    # No paying tour has a leg dearer than all profits. The cut keeps a closed road's cost from drowning the sums.
    ruinous = 2 * problem.profits.clip(0).sum()
    costs, profits = np.minimum(problem.cost_per_distance * problem.legs, ruinous), problem.profits.clip(-ruinous)
    nearest = np.minimum(problem.legs, problem.legs.T).argsort(axis=1, kind="stable")
    usual_price = ruinous / 2 / (problem.weights.clip(max=problem.weight_limit).sum() or 1)
    return Map(costs, profits, problem.weights, float(problem.weight_limit), float(usual_price), nearest)


def polished(world: Map, stops: IntArray, moves: int, rng: np.random.Generator) -> IntArray:
    """The best tour that annealing meets, from one that fits."""
    ring, trial, best = (ring_of(world, stops) for _ in range(3))
    legs = world.costs[np.append(0, stops), np.append(stops, 0)] if len(stops) else world.costs[0]
    temperatures = legs.mean() * np.geomspace(_HOT, _COLD, moves)
    price = world.usual_price
    for start in range(0, moves, _MOVES_PER_CALL):
        price = anneal(world, ring, trial, best, temperatures[start : start + _MOVES_PER_CALL], price, rng)
        if optnet.stopping():
            break
    return stops_of(best)


def ring_of(world: Map, stops: IntArray) -> Ring:
    places, following = np.append(0, stops), np.append(stops, 0)
    links = np.full((2, len(world.profits)), OFF, np.int16)  # short, since every move copies them
    links[NEXT, places], links[PREVIOUS, following] = following, places
    profit = world.profits[stops].sum() - world.costs[places, following].sum()
    return Ring(links, np.array([profit, world.weights[stops].sum() - world.capacity]))


def stops_of(ring: Ring) -> IntArray:
    order = [ring.links[NEXT, 0]]
    while order[-1]:
        order.append(ring.links[NEXT, order[-1]])
    return np.array(order[:-1], np.int64)
