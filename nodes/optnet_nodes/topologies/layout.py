"""Where to draw each node."""

import numpy as np

from optnet import FloatArray

from .geography import among_neighbours
from .problem import RoutingProblem, both_ways
from .shortest import shortest_trees

_PIVOTS = 150
_STRESS_STEPS = 100


def drawing_places(problem: RoutingProblem) -> FloatArray:
    """x and y per node, in a box whose longer side is 1: from the coordinates, or else from the hops between nodes."""
    known = problem.coordinates is not None and np.isfinite(problem.coordinates).all(axis=1).mean() > 0.5
    places = _from_coordinates(problem) if known else _from_hops(problem)
    places -= places.min(axis=0)
    return np.asarray(places / (places.max() or 1.0))


def _from_coordinates(problem: RoutingProblem) -> FloatArray:
    places = np.array(problem.coordinates)
    if problem.geographic:
        # Cut the globe in the widest gap between nodes, so that a Pacific network stays in one piece.
        longitudes = np.sort(places[np.isfinite(places[:, 0]), 0])
        west = longitudes[np.diff(longitudes, prepend=longitudes[-1] - 360).argmax()]
        places[:, 0] = (places[:, 0] - west) % 360 * np.cos(np.radians(np.nanmean(places[:, 1])))
    places = among_neighbours(places, problem.links)
    return np.where(np.isnan(places), np.nanmin(places, axis=0), places)


def _hops_to_pivots(problem: RoutingProblem) -> FloatArray:
    size, links = len(problem.nodes), both_ways(problem.links)
    if size > _PIVOTS:
        pivots = np.linspace(0, size - 1, _PIVOTS, dtype=np.int64)
        return shortest_trees(problem.replace(links=links, transit=None), np.ones(len(links.source)), pivots).distance.T
    # Floyd and Warshall take far less time here than importing SciPy does.
    hops = np.full((size, size), np.inf)
    hops[links.source, links.target] = 1.0
    np.fill_diagonal(hops, 0.0)
    for via in range(size):
        hops = np.minimum(hops, hops[:, via, None] + hops[via])
    return hops


def _from_hops(problem: RoutingProblem) -> FloatArray:
    """Classical scaling of the hops to some pivots; where every node is one, then stress majorization."""
    size, hops = len(problem.nodes), _hops_to_pivots(problem)
    hops = np.minimum(hops, hops[np.isfinite(hops)].max() + 1)
    centred = hops**2 - (hops**2).mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    left, strengths, _ = np.linalg.svd(centred, full_matrices=False)
    # A slight spiral parts the nodes that have the same neighbours.
    turns = np.arange(size)
    places = left[:, :2] * np.sqrt(strengths[:2] / 2) + 0.01 * np.column_stack([np.cos(turns), np.sin(turns)])
    if size > _PIVOTS or size < 2:
        return np.asarray(places)
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    for _ in range(_STRESS_STEPS):
        apart = places[:, None] - places
        wanted = places + apart * (hops / np.maximum(np.linalg.norm(apart, axis=2), 1e-9))[:, :, None]
        places = (places + np.einsum("ij,ijk->ik", weights, wanted) / weights.sum(axis=1, keepdims=True)) / 2
    return np.asarray(places)
