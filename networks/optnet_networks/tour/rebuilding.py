"""Simulated annealing on a tour. A move reorders it at one place, takes the stops there out, and puts back what pays.

The tour may be overweight, at a price that rises while it is and falls while it is not. So capacity that is freed in
one corner of the map gets used in another.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from optnet import FloatArray, IntArray
from optnet_nodes.compiled import inlined, inner, kernel

OFF = -1
PROFIT, EXCESS = range(2)
NEXT, PREVIOUS = range(2)
_MOST_AROUND, _LONGEST_STRING = 8, 4
_PLACES_TRIED, _LONGEST_SHIFT = 6, 30
_HOPE = 2
"""In temperatures: what a new order may lose, which the rest of the move might make up for."""
_HOPEFUL = 0.25
"""The share of moves that put back every stop before they drop any, since neighbours may only pay together."""
_PRICE_STEP, _PRICE_RANGE = 1.005, 1e4


class Map(NamedTuple):
    """A problem in money. Place 0 is the depot."""

    costs: FloatArray
    profits: FloatArray
    weights: FloatArray
    capacity: float
    usual_price: float
    """The profit per unit of weight."""
    nearest: IntArray
    """For each place, all places by rising distance."""


class Ring(NamedTuple):
    """A tour: each place's next and previous stop, or `OFF`, and its `PROFIT` and `EXCESS` weight."""

    links: NDArray[np.int16]
    totals: FloatArray


@kernel
def anneal(
    world: Map, ring: Ring, trial: Ring, best: Ring, temperatures: FloatArray, price: float, rng: Generator
) -> float:
    """Try a move at each temperature, keep the best tour that fits, and give the new price of excess weight."""
    loose = np.empty(_MOST_AROUND * _LONGEST_STRING, np.int64)
    lowest, highest = world.usual_price / _PRICE_RANGE, world.usual_price * _PRICE_RANGE
    for temperature in temperatures:
        _copy(ring, trial)
        centre = int(rng.random() * len(world.profits))
        near = world.nearest[centre, int(rng.random() * min(len(world.profits), _MOST_AROUND))]
        can_join = near != centre and trial.links[NEXT, centre] != OFF and trial.links[NEXT, near] != OFF
        if can_join and not _reverse(world, trial, centre, near, _HOPE * temperature):
            _shift(world, trial, centre, near, _HOPE * temperature)
        count = _loosen(world, trial, centre, loose, rng)
        _rebuild(world, trial, loose[:count], price, rng)
        if trial.totals[EXCESS] <= 0 and trial.totals[PROFIT] > best.totals[PROFIT]:
            _copy(trial, best)
        if _worth(trial, price) - _worth(ring, price) >= temperature * np.log(1 - rng.random()):
            _copy(trial, ring)
        price = min(price * _PRICE_STEP, highest) if ring.totals[EXCESS] > 0 else max(price / _PRICE_STEP, lowest)
    return price


@inner
def _reverse(world: Map, ring: Ring, place: int, near: int, most_loss: float) -> bool:
    """Lead from a stop straight to a near one by reversing the stretch between, unless the new legs lose too much."""
    links, costs = ring.links, world.costs
    first, beyond = links[NEXT, place], links[NEXT, near]
    saving = costs[place, first] + costs[near, beyond] - costs[place, near] - costs[first, beyond]
    if saving <= -most_loss:
        return False
    stop = first
    while stop != near:
        saving += costs[stop, links[NEXT, stop]] - costs[links[NEXT, stop], stop]
        stop = links[NEXT, stop]
    if saving <= -most_loss:
        return False
    stop, onward = first, beyond
    while onward != near:
        following = links[NEXT, stop]
        _link(ring, stop, onward)
        stop, onward = following, stop
    _link(ring, place, near)
    ring.totals[PROFIT] += saving
    return True


@inner
def _shift(world: Map, ring: Ring, place: int, near: int, most_loss: float) -> None:
    """Lead from a stop straight to a near one by moving the best stretch that begins there, in its own direction."""
    links, costs = ring.links, world.costs
    following, before = links[NEXT, place], links[PREVIOUS, near]
    opening = costs[place, following] + costs[before, near] - costs[place, near]
    most, last, stop = -most_loss, OFF, near
    for _ in range(_LONGEST_SHIFT if following != near else 0):
        after = links[NEXT, stop]
        saving = opening + costs[stop, after] - costs[stop, following] - costs[before, after]
        if saving > most:
            most, last = saving, stop
        stop = after
        if stop == place:
            break
    if last != OFF:
        _link(ring, before, links[NEXT, last])
        _link(ring, last, following)
        _link(ring, place, near)
        ring.totals[PROFIT] += most


@inner
def _loosen(world: Map, ring: Ring, centre: int, loose: IntArray, rng: Generator) -> int:
    """Take a string of stops out at each place near the centre. List them, and the unvisited places there."""
    around = world.nearest[centre, : 2 + int(rng.random() * (_MOST_AROUND - 1))]
    length, side = 1 + int(rng.random() * _LONGEST_STRING), int(2 * rng.random())
    count = 0
    for place in around:
        if ring.links[NEXT, place] == OFF and world.weights[place] <= world.capacity:
            loose[count] = place
            count += 1
    for place in around:
        for _ in range(length):
            if place == 0 or ring.links[NEXT, place] == OFF:
                break
            loose[count], place = place, ring.links[side, place]
            _drop(world, ring, loose[count])
            count += 1
    return count


@inner
def _rebuild(world: Map, ring: Ring, loose: IntArray, price: float, rng: Generator) -> None:
    """Visit the loose places in random order where that pays, then drop any that have ceased to."""
    hopeful = rng.random() < _HOPEFUL
    for done in range(len(loose)):
        pick = done + int(rng.random() * (len(loose) - done))
        place, loose[pick] = loose[pick], loose[done]
        loose[done] = place
        before = _cheapest_leg(world, ring, place)
        gain = _gain(world, before, place, ring.links[NEXT, before])
        if hopeful or gain > price * min(world.weights[place], max(0.0, ring.totals[EXCESS] + world.weights[place])):
            _link(ring, place, ring.links[NEXT, before])
            _link(ring, before, place)
            ring.totals[PROFIT] += gain
            ring.totals[EXCESS] += world.weights[place]
    for place in loose:
        if ring.links[NEXT, place] != OFF:
            gain = _gain(world, ring.links[PREVIOUS, place], place, ring.links[NEXT, place])
            if gain < price * min(world.weights[place], max(0.0, ring.totals[EXCESS])):
                _drop(world, ring, place)


@inlined
def _cheapest_leg(world: Map, ring: Ring, place: int) -> int:
    """The stop after which the place fits best, of the legs into and out of the nearest stops."""
    most, best, tried = -np.inf, 0, 0
    before: Any
    for near in world.nearest[place]:
        if ring.links[NEXT, near] != OFF:
            for before in (near, np.int64(ring.links[PREVIOUS, near])):
                gain = _gain(world, before, place, ring.links[NEXT, before])
                if gain > most:
                    most, best = gain, before
            tried += 1
            if tried == _PLACES_TRIED:
                break
    return best


@inlined
def _gain(world: Map, before: int, place: int, after: int) -> float:
    """What a visit earns between two stops."""
    costs = world.costs
    return float(world.profits[place] + costs[before, after] - costs[before, place] - costs[place, after])


@inlined
def _drop(world: Map, ring: Ring, place: int) -> None:
    before, after = ring.links[PREVIOUS, place], ring.links[NEXT, place]
    ring.totals[PROFIT] -= _gain(world, before, place, after)
    ring.totals[EXCESS] -= world.weights[place]
    _link(ring, before, after)
    ring.links[NEXT, place] = OFF


@inlined
def _link(ring: Ring, place: int, following: int) -> None:
    ring.links[NEXT, place], ring.links[PREVIOUS, following] = following, place


@inlined
def _worth(ring: Ring, price: float) -> float:
    return float(ring.totals[PROFIT] - price * max(0.0, ring.totals[EXCESS]))


@inner
def _copy(source: Ring, target: Ring) -> None:
    for side in range(2):
        target.totals[side] = source.totals[side]
        for place in range(source.links.shape[1]):
            target.links[side, place] = source.links[side, place]
