"""Shortest paths over a problem's links, which may be parallel and may not lead through every node."""

from typing import NamedTuple

import numpy as np

from optnet import FloatArray, IntArray

from .problem import RoutingProblem


class Trees(NamedTuple):
    """One row per root and one column per node."""

    distance: FloatArray
    """Infinite where there is no path."""
    link: IntArray
    """The link that joins the node to its tree; -1 at the root and where there is no path."""


def shortest_trees(problem: RoutingProblem, weights: FloatArray, roots: IntArray, inward: bool = False) -> Trees:
    """The trees of shortest paths from each root, or `inward` to it. Weights are positive."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    size, links = len(problem.nodes), problem.links
    tail, head = (links.target, links.source) if inward else (links.source, links.target)
    # A node that paths may not cross sends from a copy of itself, which no link enters.
    sender = np.arange(size) if problem.transit is None else np.arange(size) + size * ~problem.transit
    width = size if problem.transit is None else 2 * size
    by_weight = np.argsort(weights, kind="stable")
    pairs, first = np.unique((sender[tail] * width + head)[by_weight], return_index=True)
    lightest = by_weight[first]
    ends = (pairs // width).astype(np.int32), (pairs % width).astype(np.int32)
    graph = csr_array((weights[lightest], ends), shape=(width, width))
    distance, before = (part[:, :size] for part in dijkstra(graph, indices=sender[roots], return_predecessors=True))
    found = np.searchsorted(pairs, before.astype(np.int64) * width + np.arange(size))
    link = np.where(before >= 0, lightest[found], -1)
    distance[np.arange(len(roots)), roots], link[np.arange(len(roots)), roots] = 0.0, -1
    return Trees(distance, link)


def connected(problem: RoutingProblem, source: IntArray, target: IntArray) -> np.ndarray:
    """Whether a path leads from each source to its target."""
    roots, row = np.unique(source, return_inverse=True)
    return np.asarray(
        np.isfinite(shortest_trees(problem, np.ones(len(problem.links.source)), roots).distance)[row, target]
    )
