"""Made-up demand matrices, and scaling any demands to a level."""

import numpy as np

from optnet import InputError

from .peak import peak_utilization_range
from .problem import RoutingProblem, plain_demands
from .settings import ProblemSettings
from .shortest import connected

MATRICES = ("gravity", "uniform")
MAX_MATRIX_NODES = 2000
_DEFAULT_PEAK = 0.7


def with_matrix(problem: RoutingProblem, kind: str) -> RoutingProblem:
    """A demand between every two connected nodes. A node's mass, for gravity, is the capacity of its links."""
    size, links = len(problem.nodes), problem.links
    if size > MAX_MATRIX_NODES:
        raise InputError(
            f"a {kind} matrix is for up to {MAX_MATRIX_NODES:,} nodes, and there are {size:,}", ("demands",)
        )
    source, target = np.nonzero(~np.eye(size, dtype=np.bool_))
    joined = connected(problem, source, target)
    source, target = source[joined], target[joined]
    sent, received = (np.bincount(end, links.capacity_mbps, size) for end in (links.source, links.target))
    rates = sent[source] * received[target] if kind == "gravity" else np.ones(len(source))
    apart = f", but none for the {np.sum(~joined):,} pairs that no path joins" if not joined.all() else ""
    return problem.replace(demands=plain_demands(source, target, rates)).noted(
        f"The demands are a {kind} matrix{apart}."
    )


def scaled(problem: RoutingProblem, factor: float) -> RoutingProblem:
    """The problem with every demand multiplied."""
    return problem.replace(demands=problem.demands.replace(rate_mbps=problem.demands.rate_mbps * factor))


def at_level(problem: RoutingProblem, settings: ProblemSettings, made_up: bool) -> RoutingProblem:
    """The demands at the total or the peak utilization that the settings ask for, and then times `scale`."""
    if settings.total_mbps and settings.peak_utilization:
        raise InputError("total_mbps and peak_utilization both set the demands' level; give one", ("total_mbps",))
    if settings.total_mbps:
        problem = _reaching(problem, problem.demands.rate_mbps.sum(), settings.total_mbps)
        problem = problem.noted(f"The demands were scaled to a total of {settings.total_mbps:g} Mbit/s.")
    elif peak := settings.peak_utilization or (_DEFAULT_PEAK if made_up else None):
        lower, upper = peak_utilization_range(problem)
        problem = _reaching(problem, upper, peak)
        level = f"{peak:g}" if lower >= 0.999 * upper else f"between {peak * lower / upper:.4g} and {peak:g}"
        problem = problem.noted(f"The demands were scaled so that the lowest possible peak utilization is {level}.")
    if settings.scale:
        problem = scaled(problem, settings.scale).noted(f"The demands were multiplied by {settings.scale:g}.")
    return problem


def _reaching(problem: RoutingProblem, level: float, wanted: float) -> RoutingProblem:
    if not level:
        raise InputError("the demands cannot be scaled, since none sends anything over a link")
    return scaled(problem, wanted / level)
