"""Detours, the variables of a step: each shifts traffic from a demand's main path to another of its paths.

A step minimizes a quadratic model of the merit, in which the bounds near their limits are watched.
"""

from typing import NamedTuple

import numpy as np

from optnet import FloatArray

from ...compiled import inner
from .state import ENFORCED, PINNED, Indices, Merit, Pool, Record, Records, path_sum, record

DETOUR = record(
    toll=np.float64,
    gradient=np.float64,  # where the step begins
    appeal=np.float64,  # minus the gradient where the round begins
    path=np.uint32,
    main=np.uint32,
    service=np.uint32,
    first=np.uint32,  # it adds load to `links[first:middle]` and takes it from `links[middle:end]`
    middle=np.uint32,
    end=np.uint32,
)
WATCH = record(
    pressure=np.float64,
    stiffness=np.float64,
    bound=np.float64,
    service=np.uint32,
    first=np.uint32,
    end=np.uint32,
)
_CANDIDATE_MARKUP = 1.15
_WATCHED_SLACK = 0.25
_MOST_SLACK_WATCHES = 200


class Model(NamedTuple):
    """Room for the quadratic model. Link `a` is crossed by the watches `crossing[first[a]:first[a + 1]]`."""

    detours: Records
    links: Indices
    watches: Records
    first: Indices
    crossing: Indices


@inner
def list_detours(pool: Pool, cost: FloatArray, merit: Merit, detours: Records, links: Indices, marks: Indices) -> int:
    """List a detour for each path that is used or worth using, and return their number."""
    count = filled = 0
    for index in range(len(pool.demands)):
        demand, first, end = pool.demands[index], pool.first[index], pool.first[index + 1]
        if end - first < 2:
            continue
        main, most, used, dearest = first, -1.0, 0, 0.0
        for number in range(first, end):
            path = pool.paths[number]
            path.price = path.toll + path_sum(cost, demand.service, pool.hops, path.first, path.end)
            if path.rate == 0 and not path.pinned:
                path.open, path.stiffness, path.pressure = False, 0.0, 0.0
            else:
                used += not path.banned
                dearest = path.price if path.price > dearest else dearest
            if path.rate > most and not path.banned:
                main, most = number, path.rate
        for number in range(first, end):
            path = pool.paths[number]
            if number == main or most < 0:
                continue
            if path.rate == 0 and not path.pinned:
                if merit.bounds == PINNED:
                    if path.banned or path.price > _CANDIDATE_MARKUP * dearest:
                        continue
                elif path.price >= pool.paths[main].price or used >= demand.max_paths:
                    continue
                if merit.bounds == ENFORCED:
                    if path.lateness > 0:
                        continue
                    path.open, path.stiffness = True, merit.stiffness
                    path.pressure = path.stiffness * path.lateness
                used += 1
            detour = detours[count]
            detour.path, detour.main, detour.service = number, main, demand.service
            detour.toll = path.toll - pool.paths[main].toll
            detour.first = filled
            detour.middle = _list_difference(pool.hops, path, pool.paths[main], marks, links, int(filled))
            filled = _list_difference(pool.hops, pool.paths[main], path, marks, links, detour.middle + 0)
            detour.end = filled
            count += 1
    return count


@inner
def _list_difference(hops: Indices, path: Record, other: Record, marks: Indices, links: Indices, filled: int) -> int:
    for hop in range(other.first, other.end):
        marks[hops[hop]] = 1
    for hop in range(path.first, path.end):
        if not marks[hops[hop]]:
            links[filled] = hops[hop]
            filled += 1
    for hop in range(other.first, other.end):
        marks[hops[hop]] = 0
    return filled


@inner
def list_watches(pool: Pool, watches: Records, first: Indices, crossing: Indices) -> int:
    """List the bounds that press, and those nearest to pressing, by link. Return their number."""
    slack, near = 2 * _WATCHED_SLACK, _MOST_SLACK_WATCHES + 1
    while near > _MOST_SLACK_WATCHES:
        slack, near = slack / 2, 0
        for path in pool.paths:
            near += -slack * path.stiffness < path.pressure < 0
    for link in range(len(first)):
        first[link] = 0
    count = 0
    for path in pool.paths:
        if path.pressure > -slack * path.stiffness:
            watch = watches[count]
            watch.pressure, watch.stiffness, watch.bound = path.pressure, path.stiffness, path.bound
            watch.service, watch.first, watch.end = pool.demands[path.demand].service, path.first, path.end
            count += 1
            for hop in range(path.first, path.end):
                first[pool.hops[hop]] += 1
    for link in range(1, len(first)):
        first[link] += first[link - 1]
    for index in range(count):
        for hop in range(watches[index].first, watches[index].end):
            first[pool.hops[hop]] -= 1
            crossing[first[pool.hops[hop]]] = index
    return count


@inner
def along(values: FloatArray, links: Indices, detour: Record) -> float:
    """The sum of `values` on the links that a detour loads, less that on the links that it relieves."""
    total = 0.0
    for entry in range(detour.first, detour.end):
        value = values[links[entry], detour.service]
        total += value if entry < detour.middle else -value
    return total


@inner
def find_effect(slope: FloatArray, model: Model, detour: Record, effect: FloatArray, watched: int) -> None:
    """Set `effect` to the change in each watch's lateness per unit of rate on the detour."""
    for index in range(watched):
        effect[index] = 0.0
    for entry in range(detour.first, detour.end):
        link, sign = model.links[entry], 1.0 if entry < detour.middle else -1.0
        for place in range(model.first[link], model.first[link + 1]):
            watch = model.watches[model.crossing[place]]
            effect[model.crossing[place]] += sign * slope[link, watch.service, detour.service] / watch.bound


@inner
def spread(curvature: FloatArray, links: Indices, detour: Record, amount: float, cost: FloatArray) -> None:
    """Add to `cost` what the links' curvature makes of `amount` on the detour."""
    for entry in range(detour.first, detour.end):
        link, signed = links[entry], amount if entry < detour.middle else -amount
        for service in range(cost.shape[1]):
            cost[link, service] += signed * curvature[link, service, detour.service]


@inner
def press(hops: Indices, slope: FloatArray, watch: Record, lateness: float, cost: FloatArray) -> None:
    """Make a watch later, and add to `cost` the change in its pressure."""
    before, after = watch.pressure, watch.pressure + watch.stiffness * lateness
    watch.pressure = after
    change = ((after if after > 0 else 0.0) - (before if before > 0 else 0.0)) / watch.bound
    if change != 0:
        for hop in range(watch.first, watch.end):
            for service in range(cost.shape[1]):
                cost[hops[hop], service] += change * slope[hops[hop], watch.service, service]
