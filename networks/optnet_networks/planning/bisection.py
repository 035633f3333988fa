"""Bisection, as a search node."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveFloat

from optnet import InputError
from optnet_nodes.search import BinarySpace, BoxSpace, SearchNode
from optnet_nodes.search.contract import StopReason

if TYPE_CHECKING:
    from optnet_nodes.search.state import Search


class Bisection(SearchNode):
    """Finds the edge of what is feasible along one dimension: scores improve up to that edge, and are worse beyond."""

    tolerance: PositiveFloat = 1e-6
    """How near to the edge a real value must come, as a share of its range."""

    def explore(self, search: "Search") -> StopReason:
        space = search.space
        if space.size != 1 or not isinstance(space, BoxSpace | BinarySpace):
            raise InputError("Bisection searches a single number")
        if isinstance(space, BinarySpace):
            search.score(np.array([[False], [True]]))
            return "exhausted"

        def score(value: float) -> float:
            return float(search.score(np.array([[value]]))[0])

        low, high, whole = float(space.least[0]), float(space.greatest[0]), bool(space.whole[0])
        # A start at one end says that this end is feasible, and so saves scoring the other.
        near = next((end for end in (low, high) if end in search.starts), None)
        near = min(low, high, key=score) if near is None else near
        best, far = score(near), high + whole if near == low else low - whole
        while abs(far - near) > (1 if whole else max(self.tolerance * (high - low), 2 * np.spacing(abs(near)))):
            middle = (near + far) // 2 if whole else (near + far) / 2
            if score(middle) < best:
                near, best = middle, score(middle)
            else:
                far = middle
        score(min(max(far, low), high))
        return "converged"
