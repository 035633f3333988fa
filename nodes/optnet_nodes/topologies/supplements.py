"""Completing what a file leaves out: capacities, propagation delays, demands, classes and bounds."""

import numpy as np

from optnet import InputError

from .geography import FIBRE_KM_PER_MS, fibre_delay_ms, within_degrees
from .problem import CLASSES, Demands, RoutingProblem, take
from .settings import Limits, ProblemSettings
from .sndlib import MODULES_NOTE


def checked_complete(problem: RoutingProblem, settings: ProblemSettings) -> RoutingProblem:
    """The problem, or one message that names every setting that it still needs."""
    if not len(problem.links.source):
        raise InputError("there are no links; a problem needs `links` and `demands`", ("links",))
    missing = np.flatnonzero(np.isnan(problem.links.capacity_mbps))
    needs: list[str] = []
    keys: tuple[str | int, ...] = ()
    if len(missing) and settings.capacity_mbps is None:
        keys = ("links", int(missing[0]))
        needs.append(
            f"capacity_mbps is missing on {len(missing)} of the {len(problem.links.source)} links, first on "
            f"{problem.link_name(missing[0])}: give a default, as in problem.capacity_mbps=1000"
        )
    if settings.demands is None and not len(problem.demands.source):
        needs.append(
            "there are no demands: give them as problem.demands=FILE, or make them up with problem.demands=gravity"
        )
    if needs:
        offers = "".join(f". {note}" for note in problem.notes if len(missing) and note.startswith(MODULES_NOTE))
        raise InputError("; and ".join(needs) + offers, keys)
    return problem


def with_capacities(problem: RoutingProblem, capacity_mbps: float | None) -> RoutingProblem:
    if capacity_mbps is None:
        return problem
    missing = np.isnan(problem.links.capacity_mbps)
    if not missing.any():
        return problem.noted("Every link has its own capacity, so capacity_mbps is not used.")
    links = problem.links.replace(capacity_mbps=np.where(missing, capacity_mbps, problem.links.capacity_mbps))
    return problem.replace(links=links).noted(
        f"Links without a capacity ({missing.sum()}) got {capacity_mbps:g} Mbit/s."
    )


def with_propagation(problem: RoutingProblem, settings: ProblemSettings) -> RoutingProblem:
    if settings.geographic is not None:
        if settings.geographic and (problem.coordinates is None or not within_degrees(problem.coordinates)):
            raise InputError("geographic is set, but the nodes have no longitudes and latitudes", ("geographic",))
        problem = problem.replace(geographic=settings.geographic)
    missing = np.isnan(problem.links.propagation_ms)
    if not missing.any():
        unused = settings.propagation_ms is not None
        return problem.noted("Every link has its own delay, so propagation_ms is not used.") if unused else problem
    delays = np.full(len(missing), settings.propagation_ms or 0.0)
    if settings.propagation_ms is None and problem.coordinates is not None:
        unplaced = np.isnan(problem.coordinates).any(axis=1).sum()
        if problem.geographic:
            delays = fibre_delay_ms(problem.coordinates, problem.links)
            guessed = f"; {unplaced} nodes without coordinates were put among their neighbours" if unplaced else ""
            problem = problem.noted(
                f"Propagation delay is from coordinates, at {FIBRE_KM_PER_MS:g} km per ms{guessed}."
            )
        elif unplaced < len(problem.nodes):
            problem = problem.noted(
                "The coordinates are not known to be geographic, so they give no propagation delay."
            )
    return problem.replace(
        links=problem.links.replace(propagation_ms=np.where(missing, delays, problem.links.propagation_ms))
    )


def with_class_shares(problem: RoutingProblem, shares: dict[str, float]) -> RoutingProblem:
    if not shares:
        return problem
    if problem.demands.service_class.any():
        raise InputError("class_shares splits demands that have no class, but these have classes", ("class_shares",))
    used = {CLASSES.index(name): share / sum(shares.values()) for name, share in shares.items() if share}
    if not used:
        raise InputError("class_shares must give some class a share above 0", ("class_shares",))
    count = len(problem.demands.source)
    demands = take(problem.demands, np.repeat(np.arange(count), len(used)))
    demands = demands.replace(
        rate_mbps=demands.rate_mbps * np.tile(list(used.values()), count), service_class=np.tile(list(used), count)
    )
    parts = ", ".join(f"{share:.0%} {CLASSES[position]}" for position, share in used.items())
    return problem.replace(demands=demands).noted(f"Each demand was split into {parts}.")


def with_limits(demands: Demands, settings: ProblemSettings) -> Demands:
    """Each limit is the demand's own, or else its class's, or else the problem's."""
    columns = {}
    for field, unlimited in (("max_delay_ms", np.inf), ("max_hops", 0), ("max_paths", 0)):
        by_class = [(settings.classes.get(name) or Limits())[field] or settings[field] or unlimited for name in CLASSES]
        columns[field] = np.where(demands[field] > 0, demands[field], np.array(by_class)[demands.service_class])
    return demands.replace(**columns)
