"""The last digits of a search, by sequential quadratic programming on the real inputs."""

from collections.abc import Callable

import numpy as np

import optnet

from .rating import Rated, Round
from .region import Floats

_ITERATIONS = 30
_DIFFERENCE = 5e-3
"""The step of the finite differences, as a share of an input's range."""
_MARGIN = 1e-5
"""How far inside a limit the method aims, since it arrives from outside."""


class Polisher:
    """Every point that it tries is rated as the search's are, so the outcome is never worse than the start."""

    def __init__(self, round_: Round, rate: Callable[[Floats], Rated], start: Rated) -> None:
        self.region, self.targets, self.rate = round_.region, round_.targets, rate
        self.start = start.points[0]
        self.best = start
        self.evaluations = 0
        self.low = self.region.low[self.region.real]
        self.span = self.region.high[self.region.real] - self.low
        self.known: dict[tuple[bytes, bool], Floats] = {}

    def run(self) -> Rated:
        from scipy.optimize import minimize

        for nearest in (False, True):
            # Where the limits cannot be met, the second pass comes as near to them as it can.
            if len(self.low) and not (nearest and self.targets.met(self.best.wanted).all()):
                self.nearest = nearest
                self.known.clear()
                minimize(
                    lambda x: self._values(x)[0],
                    (self.best.points[0, self.region.real] - self.low) / self.span,
                    jac=lambda x: self._slopes(x)[0].copy(),
                    bounds=[(0, 1)] * len(self.low),
                    constraints={
                        "type": "ineq",
                        "fun": lambda x: self._values(x)[1:],
                        "jac": lambda x: self._slopes(x)[1:],
                    },
                    method="SLSQP",
                    options={"maxiter": _ITERATIONS, "ftol": 1e-7},
                )
        return self.best

    def _values(self, position: Floats) -> Floats:
        key = (position.tobytes(), False)
        if key not in self.known:
            self.known[key] = self._measure(position[None])[0]
        return self.known[key]

    def _slopes(self, position: Floats) -> Floats:
        key = (position.tobytes(), True)
        if key not in self.known:
            steps = _DIFFERENCE * np.eye(len(position))
            above, below = np.minimum(position + steps, 1), np.maximum(position - steps, 0)
            higher, lower = np.split(self._measure(np.vstack([above, below])), 2)
            self.known[key] = np.ascontiguousarray((higher - lower).T / np.diag(above - below))
        return self.known[key]

    def _measure(self, positions: Floats) -> Floats:
        """Per position, the cost and then everything that must not be negative."""
        region, targets = self.region, self.targets
        asked = np.tile(self.start, (len(positions), 1))
        asked[:, region.real] = self.low + self.span * np.nan_to_num(positions)
        points, allowed = region.decode(region.encode(asked))
        points[~allowed] = self.start
        rated = self.rate(points)
        self.evaluations += len(points)
        if (best := rated.best()).scores[0] < self.best.scores[0]:
            self.best = best
        sizes = np.abs(region.weights) @ (region.high - region.low) + np.finfo(float).tiny
        rooms = [
            -rated.excess[:, None] - _MARGIN,
            *_room(asked @ region.weights.T, region.least, region.most, 1 / sizes),
        ]
        if self.nearest:
            cost = targets.miss(rated.wanted) ** 2
        else:
            cost = targets.objective(rated.wanted) + rated.doubt
            rooms += _room(rated.wanted, targets.low, targets.high, targets.weight, _MARGIN)
        measured = np.nan_to_num(np.column_stack([cost, *rooms]), nan=0.0, posinf=0.0, neginf=0.0)
        # Flat functions end the method at once.
        return np.zeros_like(measured) if optnet.stopping() else measured


def _room(values: Floats, low: Floats, high: Floats, weight: Floats, margin: float = 0.0) -> list[Floats]:
    """The distances to the finite limits. Equal limits become a thin band, which may repeat without harm."""
    inset = np.where(low < high, margin, -1e-9)
    return [
        ((values - low) * weight - inset)[:, np.isfinite(low)],
        ((high - values) * weight - inset)[:, np.isfinite(high)],
    ]
