"""The augmented Lagrangian at the current flows: its value, and its derivatives in the links' loads."""

from optnet import FloatArray

from ...compiled import inner, lean
from .state import BY_SHARE, ENFORCED, IGNORED, PROHIBITIVE, Costs, Loads, Merit, Pool, path_sum


@lean
def move(pool: Pool, loads: Loads, merit: Merit, length: float) -> None:
    """Go `length` of the way along the planned step, and say at which loads to ask the delay model."""
    for path in pool.paths:
        path.rate = path.goal if length == 1 else path.origin + length * (path.goal - path.origin)
    classes = loads.load.shape[1]
    for index in range(len(loads.links)):
        link, total = loads.links[index], 0.0
        for service in range(classes):
            load = loads.origin[index, service] + length * loads.change[index, service]
            loads.load[index, service] = load if load > 0 else 0.0
            total += loads.load[index, service]
        knee = link.capacity * (1 - link.margin)
        scale = knee / total if merit.hard_capacity and total > knee else 1.0
        for service in range(classes):
            loads.stable[index, service] = scale * loads.load[index, service]


@lean
def measure(pool: Pool, loads: Loads, merit: Merit, release: bool, update: bool) -> tuple[float, ...]:
    """Fill in delays, pressures, costs and curvatures, and return the fields of a `Reading`.

    `release` frees unused paths of their bounds, and `update` makes the last pressures the multipliers.
    """
    objective, past_knee = _price_links(loads, merit)
    penalty = lateness = residual = idle_pressure = 0.0
    if merit.bounds != IGNORED:
        penalty, lateness, residual, idle_pressure = _press_paths(
            pool, loads.delay, loads.weight, merit, release, update
        )
        _add_pressures(Costs(loads.cost, loads.curvature, loads.slope), loads.weight, loads.queueing)
    slope = turnover = 0.0
    for path in pool.paths:
        slope += path.toll * (path.goal - path.origin)
    for link in range(len(loads.links)):
        for service in range(loads.load.shape[1]):
            slope += loads.cost[link, service] * loads.change[link, service]
            turnover += loads.cost[link, service] * loads.load[link, service]
    return objective, penalty, slope, turnover, lateness, residual, idle_pressure, past_knee


@inner
def _price_links(loads: Loads, merit: Merit) -> tuple[float, float]:
    """Set delays, and the objective's costs. Return its value, and the number of links past their knees."""
    classes = loads.load.shape[1]
    objective = past_knee = 0.0
    for index in range(len(loads.links)):
        link, utilization = loads.links[index], 0.0
        for service in range(classes):
            utilization += loads.load[index, service] / link.capacity
        spare, beyond = merit.pole - utilization, 0.0
        if spare < merit.pole * link.margin:
            spare, beyond = merit.pole * link.margin, merit.pole * link.margin - spare
        rise = merit.barrier * merit.pole / (spare * spare)
        bend = 2 * rise / spare
        objective += merit.linear * utilization + merit.barrier * (utilization - beyond) / spare
        objective += beyond * (rise + beyond * bend / 2)
        link.price = (rise + beyond * bend) / link.capacity

        overload = (utilization - 1) / link.margin + 1 if merit.hard_capacity else 0.0
        past_knee += overload > 0 or beyond * merit.barrier > 0
        for service in range(classes):
            delay = loads.queueing[index, service]
            if overload > 0:  # the tangent of a delay with a pole at capacity
                for other in range(classes):
                    loads.slope[index, service, other] = delay / (link.margin * link.capacity)
                delay *= 1 + overload
            loads.delay[index, service] = delay + link.propagation
            loads.weight[index, service] = 0.0
            loads.cost[index, service] = link.price + merit.linear / link.capacity
            loads.cost[index, service] += merit.equilibrium * loads.delay[index, service]
        for service in range(classes):
            for other in range(classes):
                # A step needs a symmetric matrix, which the slopes between classes are not.
                there, back = loads.slope[index, service, other], loads.slope[index, other, service]
                shared = there if there < back else back
                loads.curvature[index, service, other] = bend / (link.capacity * link.capacity)
                loads.curvature[index, service, other] += shared if merit.equilibrium else 0.0
    return objective, past_knee


@inner
def _press_paths(
    pool: Pool, delay: FloatArray, weight: FloatArray, merit: Merit, release: bool, update: bool
) -> tuple[float, ...]:
    """Set each path's lateness, pressure and toll, and add its pressure to the weights of its links."""
    penalty = lateness = residual = idle_pressure = 0.0
    for path in pool.paths:
        demand = pool.demands[path.demand]
        path.lateness = path_sum(delay, demand.service, pool.hops, path.first, path.end) / path.bound - 1
        if release:
            path.open = path.pinned or (path.rate > 0 and merit.bounds == ENFORCED)
        if update:
            path.multiplier = path.pressure if path.pressure > 0 else 0.0
        path.stiffness = path.toll = 0.0
        if path.banned:
            path.toll = PROHIBITIVE
        elif merit.bounds == BY_SHARE:
            per_rate = merit.stiffness / demand.rate
            path.stiffness = per_rate * path.rate
            path.toll = per_rate * path.lateness * path.lateness / 2 if path.lateness > 0 else 0.0
        elif path.open:
            path.stiffness = merit.stiffness
        if merit.bounds == BY_SHARE or path.stiffness == 0:
            path.multiplier = 0.0
        path.pressure = path.multiplier + path.stiffness * path.lateness
        if path.stiffness == 0:
            continue
        pressure = path.pressure if path.pressure > 0 else 0.0
        penalty += (pressure * pressure - path.multiplier * path.multiplier) / (2 * path.stiffness)
        if abs(pressure - path.multiplier) > residual * path.stiffness:
            residual = abs(pressure - path.multiplier) / path.stiffness
        if path.lateness > lateness:
            lateness = path.lateness
        if path.rate == 0 and not path.pinned:
            idle_pressure += pressure + path.multiplier
        if pressure > 0:
            for hop in range(path.first, path.end):
                weight[pool.hops[hop], demand.service] += pressure / path.bound
    return penalty, lateness, residual, idle_pressure


@inner
def _add_pressures(costs: Costs, weights: FloatArray, queueing: FloatArray) -> None:
    """Add what a load costs the paths that it delays. A delay is taken to bend as that of M/M/1 does."""
    classes = weights.shape[1]
    for link in range(len(weights)):
        for delayed in range(classes):
            weight, delay = weights[link, delayed], queueing[link, delayed]
            if weight == 0 or delay <= 0:
                continue
            for service in range(classes):
                cost = weight * costs.slope[link, delayed, service]
                costs.cost[link, service] += cost
                for other in range(classes):
                    costs.curvature[link, service, other] += 2 * cost * costs.slope[link, delayed, other] / delay


@lean
def add_loads(pool: Pool, origin: FloatArray) -> None:
    """Make the paths' rates the start of a step of no length, and add them to the links' origins."""
    for path in pool.paths:
        path.origin = path.goal = path.rate
        service = pool.demands[path.demand].service
        if path.rate > 0:
            for hop in range(path.first, path.end):
                origin[pool.hops[hop], service] += path.rate


@lean
def price_paths(pool: Pool, cost: FloatArray) -> None:
    """Set every path's price."""
    for path in pool.paths:
        path.price = path.toll + path_sum(cost, pool.demands[path.demand].service, pool.hops, path.first, path.end)
