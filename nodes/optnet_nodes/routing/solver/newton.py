"""Planning a step. Sweeps over single detours find which paths to use; a joint solve then balances them exactly."""

import math
from typing import NamedTuple

import numpy as np

from optnet import FloatArray

from ...compiled import inner, lean
from .cholesky import add_outer, add_scaled, dot, factorize, remove, solve
from .detours import Model, along, find_effect, list_detours, list_watches, press, spread
from .state import Costs, Indices, Loads, Merit, Pool, Record, Records, record

MEMBER = record(detour=np.uint32, free=np.bool_, amount=np.float64, gradient=np.float64)
_ROUNDS = 4
_SWEEPS = 12
_TOUCHING = 1e-12
"""A watch whose bound is this near counts as pressing."""


class Block(NamedTuple):
    """Room for the detours that are solved jointly."""

    members: Records
    factor: FloatArray
    effects: FloatArray  # of each member on each watch's lateness
    gradient: FloatArray
    direction: FloatArray
    scratch: FloatArray
    response: FloatArray  # of the links' costs to one member; zero between uses
    effect: FloatArray  # per watch, for passing uses
    marks: Indices  # per link; zero between uses
    slack: FloatArray  # per watch: how much later it may get before it presses, or infinity once it does


@lean
def plan(pool: Pool, loads: Loads, merit: Merit, model: Model, block: Block) -> tuple[float, float]:
    """Set the paths' goals and the links' changes, using up the costs. Return the gain and the slope at the start."""
    for path in pool.paths:
        path.origin = path.goal = path.rate
    classes = loads.load.shape[1]
    for link in range(len(loads.links)):
        for service in range(classes):
            loads.origin[link, service], loads.change[link, service] = loads.load[link, service], 0.0
    detours = model.detours[: list_detours(pool, loads.cost, merit, model.detours, model.links, block.marks)]
    watched = list_watches(pool, model.watches, model.first, model.crossing)
    costs = Costs(loads.cost, loads.curvature, loads.slope)
    most = min(len(block.members), len(block.effects) // max(watched, 1))
    effects = block.effects[: most * watched].reshape(most, watched)
    gain, crowded = 0.0, len(detours) > 8 * len(block.members)
    for turn in range(_ROUNDS):
        for detour in detours:
            detour.appeal = -detour.toll - along(loads.cost, model.links, detour)
            if turn == 0:
                detour.gradient = -detour.appeal
        swept = 0.0
        for _ in range(_SWEEPS if crowded else 2):
            last = _sweep(pool, costs, model, detours, block.effect, watched)
            swept += last
            if last <= 0.003 * (gain + swept):
                break
        if swept < 1e-3 * gain:
            break
        size = _choose_members(pool.paths, detours, block.members, most)
        crowded = size > 0.7 * len(block.members)
        _build_system(pool.paths, costs, model, block, effects, size)
        _descend(pool.paths, detours, model.watches, block, effects, size)
        gain += swept + _apply(pool.hops, costs, model, block.members[:size], effects, block.effect)

    slope = 0.0
    for path in pool.paths:
        if path.goal < 1e-13 * pool.demands[path.demand].rate:  # a remainder of rounding
            path.goal = 0.0
    for detour in detours:
        amount = pool.paths[detour.path].goal - pool.paths[detour.path].origin
        slope += amount * detour.gradient
        for place in range(detour.first, detour.end):
            loads.change[model.links[place], detour.service] += amount if place < detour.middle else -amount
    return gain, slope


@inner
def _room(path: Record) -> float:
    """How much traffic a path can give up."""
    return path.goal - path.floor if path.goal > path.floor else 0.0


@inner
def _shift(paths: Records, detour: Record, amount: float) -> None:
    """Move traffic onto a detour."""
    paths[detour.path].goal += amount
    paths[detour.main].goal -= amount


@inner
def _sweep(pool: Pool, costs: Costs, model: Model, detours: Records, effect: FloatArray, watched: int) -> float:
    """Minimize the model along each detour in turn, and return the gain."""
    gain = 0.0
    for detour in detours:
        entering = pool.paths[detour.path].goal == 0
        if entering and detour.appeal <= 1e-14 * pool.paths[detour.main].price:
            continue
        gradient = detour.toll + along(costs.cost, model.links, detour)
        sign = -1.0 if gradient > 0 else 1.0
        room = _room(pool.paths[detour.path if gradient > 0 else detour.main])
        if room <= 0 or gradient == 0:
            continue
        curvature = 0.0
        for place in range(detour.first, detour.end):
            curvature += costs.curvature[model.links[place], detour.service, detour.service]
        # Many demands can make the same detour. Once some have, the rest would only split off slivers.
        if entering and -gradient < 0.5 * detour.appeal and curvature * room > -gradient:
            continue
        if watched:
            find_effect(costs.slope, model, detour, effect, watched)
        for index in range(watched):
            watch = model.watches[index]
            rise = sign * effect[index] * watch.stiffness
            if watch.pressure >= -_TOUCHING * watch.stiffness:
                curvature += watch.stiffness * effect[index] * effect[index]
            elif rise * room > -watch.pressure and not pool.paths[detour.path].banned:
                room = -watch.pressure / rise
        amount = room if curvature * room <= abs(gradient) else abs(gradient) / curvature
        if not pool.paths[detour.path].banned:
            gain += amount * (abs(gradient) - curvature * amount / 2)
        _shift(pool.paths, detour, sign * amount)
        spread(costs.curvature, model.links, detour, sign * amount, costs.cost)
        for index in range(watched):
            if effect[index] != 0:
                press(pool.hops, costs.slope, model.watches[index], sign * amount * effect[index], costs.cost)
    return gain


@inner
def _choose_members(paths: Records, detours: Records, members: Records, most: int) -> int:
    """Choose the detours that can move both ways or, of too many, those that can move furthest."""
    least_room = 0.0
    while True:
        size, logarithms = 0, 0.0
        for index in range(len(detours)):
            forward, back = _room(paths[detours[index].main]), _room(paths[detours[index].path])
            if forward > least_room and back > least_room:
                if size < most:
                    member = members[size]
                    member.detour, member.free, member.amount = index, True, 0.0
                size += 1
                logarithms += math.log(forward if forward < back else back)
        if size <= most:
            return size
        least_room = 1.2 * least_room if least_room else math.exp(logarithms / size - 2)


@inner
def _build_system(paths: Records, costs: Costs, model: Model, block: Block, effects: FloatArray, size: int) -> None:
    """Set the members' gradient and effects, and factorize their Hessian."""
    watched, weighted = effects.shape[1], block.effect
    for index in range(watched):
        watch = model.watches[index]
        slack = -watch.pressure / watch.stiffness
        block.slack[index] = slack if slack > _TOUCHING else math.inf
    for row in range(size - 1, -1, -1):
        detour = model.detours[block.members[row].detour]
        block.gradient[row] = block.members[row].gradient = detour.toll + along(costs.cost, model.links, detour)
        effect = effects[row]
        find_effect(costs.slope, model, detour, effect, watched)
        for index in range(watched):
            weighted[index] = effect[index] * model.watches[index].stiffness * (block.slack[index] == math.inf)
        spread(costs.curvature, model.links, detour, 1.0, block.response)
        for column in range(row, size):
            block.factor[row, column] = along(block.response, model.links, model.detours[block.members[column].detour])
            block.factor[row, column] += dot(weighted, effects[column], 0, watched)
        for place in range(detour.first, detour.end):
            for service in range(block.response.shape[1]):
                block.response[model.links[place], service] = 0.0
    factorize(block.factor, size, block.scratch)
    # Others can replace a dependent member at no cost. A nudge empties it, which keeps the paths in use few.
    for row in range(size):
        block.gradient[row] += 100 * block.scratch[row] * paths[model.detours[block.members[row].detour].path].goal


@inner
def _descend(paths: Records, detours: Records, watches: Records, block: Block, effects: FloatArray, size: int) -> None:
    """Go towards the members' joint minimum, turning wherever a path empties or a bound begins to press."""
    watched, drift = effects.shape[1], block.effect
    for _ in range(size + watched):
        for row in range(size):
            block.direction[row] = -block.gradient[row]
        solve(block.factor, size, block.direction)
        length, emptied = _longest_step(paths, detours, block.members, block.direction, size)
        for index in range(watched):
            drift[index] = 0.0
        for row in range(size):
            add_scaled(drift, block.direction[row], effects[row], 0, watched)
        touched = -1
        for index in range(watched):
            if drift[index] * length > block.slack[index]:
                length, touched = block.slack[index] / drift[index], index
        for index in range(watched):
            slack = block.slack[index] - length * drift[index]
            block.slack[index] = slack if slack > 0 else 0.0
        for row in range(size):
            member = block.members[row]
            member.amount += length * block.direction[row]
            block.gradient[row] *= 1 - length
            _shift(paths, detours[member.detour], length * block.direction[row])
        if touched >= 0:
            block.slack[touched], scale = math.inf, math.sqrt(watches[touched].stiffness)
            for row in range(size):
                block.scratch[row] = scale * effects[row, touched] * block.members[row].free
            add_outer(block.factor, size, block.scratch)
        elif emptied >= 0:
            paths[emptied].goal = paths[emptied].floor
            for row in range(size):
                member, detour = block.members[row], detours[block.members[row].detour]
                if member.free and (detour.path == emptied or detour.main == emptied):
                    member.free, block.gradient[row] = False, 0.0
                    remove(block.factor, size, row, block.scratch)
        else:
            break


@inner
def _longest_step(
    paths: Records, detours: Records, members: Records, directions: FloatArray, size: int
) -> tuple[float, int]:
    """How much of the direction the paths' rates allow, and which path then empties."""
    length, emptied, taken = 1.0, -1, 0.0
    for row in range(size):
        detour, direction = detours[members[row].detour], directions[row]
        if direction < 0 and -direction * length > _room(paths[detour.path]):
            length, emptied = -_room(paths[detour.path]) / direction, detour.path
        taken += direction
        if row + 1 == size or detours[members[row + 1].detour].main != detour.main:
            if taken > 0 and taken * length > _room(paths[detour.main]):
                length, emptied = _room(paths[detour.main]) / taken, detour.main
            taken = 0.0
    return length, emptied


@inner
def _apply(
    hops: Indices, costs: Costs, model: Model, members: Records, effects: FloatArray, drift: FloatArray
) -> float:
    """Bring costs and pressures up to date with the members' moves, and return their gain."""
    watched = effects.shape[1]
    for index in range(watched):
        drift[index] = 0.0
    for row in range(len(members)):
        member = members[row]
        spread(costs.curvature, model.links, model.detours[member.detour], member.amount, costs.cost)
        add_scaled(drift, member.amount, effects[row], 0, watched)
    for index in range(watched):
        press(hops, costs.slope, model.watches[index], drift[index], costs.cost)
    gain = 0.0
    for member in members:
        detour = model.detours[member.detour]
        gain -= member.amount * (member.gradient + detour.toll + along(costs.cost, model.links, detour)) / 2
    return gain
