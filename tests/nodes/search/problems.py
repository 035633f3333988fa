"""Small problems with known optima, and a way to watch what a search asks."""

import numpy as np

import optnet
from optnet_nodes.search import (
    CMAES,
    NSGA2,
    OSGA,
    BinarySpace,
    BoxSpace,
    Candidates,
    Exhaustive,
    Optuna,
    PermutationSpace,
    RandomSearch,
    Scores,
    SearchRequest,
    Stepwise,
)

METHODS = [OSGA, Stepwise, Exhaustive, RandomSearch, CMAES, NSGA2, Optuna]
WEIGHTS = np.random.default_rng(0).normal(size=24)
BITS = BinarySpace(size=24)
GRID = BoxSpace(low=[-20, 0, 3, 1.5], high=[20, 4, 30, 1.5], kinds=("integer", "categorical", "integer", "real"))
SPACES = [BinarySpace(size=12, max_ones=4), GRID, PermutationSpace(size=7)]


def linear(rows):
    return rows @ WEIGHTS[: rows.shape[1]]


def sphere(rows):
    return ((rows - 0.3) ** 2).sum(axis=1)


def rosenbrock(rows):
    return (100 * (rows[:, 1:] - rows[:, :-1] ** 2) ** 2 + (1 - rows[:, :-1]) ** 2).sum(axis=1)


def cube(size, side=3):
    return BoxSpace(low=[-side] * size, high=[side] * size)


def watched(node, function, space, seed=0, work=0, **request):
    """The result, and every batch that was sent."""
    batches = []

    def evaluate(candidates: Candidates) -> Scores:
        batches.append(candidates.values)
        scores = function(candidates.values)
        return scores if isinstance(scores, Scores) else Scores(values=scores, work=work * len(scores))

    network = node.connect(evaluate=evaluate)
    return optnet.run(network, SearchRequest(space=space, **request), seed=seed, jobs=1), batches
