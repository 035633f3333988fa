"""Tours as arrays of places, without the depot (place 0) at which they start and end."""

import numpy as np

from optnet import BoolArray, FloatArray, IntArray
from optnet_nodes.compiled import inlined, kernel


@kernel
def lengths(legs: FloatArray, stops: IntArray, orders: IntArray) -> FloatArray:
    """The length of the tour through `stops` in each order."""
    totals = np.empty(len(orders))
    for row in range(len(orders)):
        total, place = 0.0, 0
        for position in orders[row]:
            total += legs[place, stops[position]]
            place = stops[position]
        totals[row] = total + legs[place, 0]
    return totals


@kernel
def sketches(legs: FloatArray, guide: IntArray, others: IntArray, choices: BoolArray) -> tuple[FloatArray, IntArray]:
    """Quick tours of the chosen customers: their lengths, and the last one's stops.

    Those on the `guide` keep its order. The `others` go in, one after another, where they add least.
    """
    totals = np.empty(len(choices))
    tour = np.zeros(len(legs) + 1, np.int64)
    size = 0
    for row in range(len(choices)):
        size = 0
        for place in guide:
            if choices[row, place - 1]:
                size += 1
                tour[size] = place
        tour[size + 1] = 0
        for place in others:
            if choices[row, place - 1]:
                _insert(legs, tour, size, place)
                size += 1
        totals[row] = 0.0
        for leg in range(size + 1):
            totals[row] += legs[tour[leg], tour[leg + 1]]
    return totals, tour[1 : size + 1]


@inlined
def _insert(legs: FloatArray, tour: IntArray, size: int, place: int) -> None:
    """Put a place into a tour that has `size` stops between the depot at either end."""
    least, best_leg = np.inf, 0
    for leg in range(size + 1):
        detour = legs[tour[leg], place] + legs[place, tour[leg + 1]] - legs[tour[leg], tour[leg + 1]]
        if detour < least:
            least, best_leg = detour, leg
    for position in range(size + 1, best_leg, -1):
        tour[position + 1] = tour[position]
    tour[best_leg + 1] = place
