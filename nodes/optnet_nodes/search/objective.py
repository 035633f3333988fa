"""A plain Python function behind a search node's `evaluate` port."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import optnet
from optnet import FloatArray

from .contract import Candidates, Scores
from .spaces import Rows


class _Function(optnet.Node):
    function: Callable[[Rows], ArrayLike]
    vectorized: bool

    @optnet.serves
    def evaluate(self, candidates: Candidates[Any]) -> Scores:
        # A copy, because a function may change its argument.
        rows = candidates.values.copy()
        figures = _numbers(self.function(rows) if self.vectorized else [self.function(row) for row in rows])
        if figures.ndim not in (1, 2) or not figures.size:
            raise optnet.InputError("the function must give one number, or one list of numbers, per candidate")
        if figures.ndim == 2 and figures.shape[1] > 1:
            return Scores(values=figures[:, 0], objectives=figures)
        return Scores(values=figures.reshape(-1))


class _Spread(optnet.Node):
    part = optnet.calls(Candidates, Scores)

    @optnet.serves
    def evaluate(self, candidates: Candidates[Any]) -> Scores:
        rows = candidates.values
        replies = self.part.attempt(Candidates(values=row[None], subject=None) for row in rows)
        values = np.full(len(rows), np.nan)
        objectives, causes = None, {}
        for row, reply in enumerate(replies):
            if isinstance(reply, optnet.Failure):
                if isinstance(reply.error, optnet.InputError):
                    raise reply.error
                causes[row] = reply.cause
                continue
            values[row] = reply.values[0]
            if reply.objectives is not None:
                if objectives is None:
                    objectives = np.full((len(rows), reply.objectives.shape[1]), np.nan)
                objectives[row] = reply.objectives[0]
        return Scores(values=values, objectives=objectives, causes=causes)


def _numbers(returned: Any) -> FloatArray:
    figures = np.asarray(returned)
    if figures.dtype == object and not any(figure is None for figure in figures.flat):
        figures = figures.astype(np.float64)
    if figures.dtype.kind not in "biuf":
        raise optnet.InputError(f"the function must return numbers, not {figures.reshape(-1).tolist()[0]!r}")
    return figures.astype(np.float64, copy=False)


def with_objective(search: optnet.Node, function: Callable[[Rows], ArrayLike], vectorized: bool) -> optnet.Network:
    """A network in which `search` minimises `function`. Single candidates go through a port, so workers share them."""
    nodes = {"search": search, "function": _Function(function=function, vectorized=vectorized)}
    connections = ["search.evaluate -> function.evaluate"]
    if not vectorized:
        nodes["batch"] = _Spread()
        connections = ["search.evaluate -> batch.evaluate", "batch.part -> function.evaluate"]
    return optnet.Network(nodes=nodes, connections=connections, ports={"search": "search.search"})
