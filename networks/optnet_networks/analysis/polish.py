"""The last digits of a search, by sequential quadratic programming on the real inputs."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

import optnet
from optnet import FloatArray

from .rating import Rated, RatingRound

_MOST_STEPS = 40
"""Points per descent. On outputs that jump, line searches would otherwise go on for long and gain nothing."""
_MOST_EVALUATIONS = 1500
_DIFFERENCE = 5e-3
"""The step of the finite differences, as a share of an input's range."""
_MARGIN = 1e-5
"""How far inside a limit the method aims, since it arrives from outside."""


def polished(
    round_: RatingRound, rate: Callable[[FloatArray], Rated], start: Rated, nearest: bool
) -> tuple[Rated, int]:
    """The best trial met on the way down from `start`, ranked as the search ranks, and the evaluations spent.

    The way leads to the least cost within the goals' limits or, if `nearest`, to the limits alone.
    """
    descent = _Descent(round_, rate, start, nearest)
    return (descent.run() if len(round_.region.real) and not descent.finished() else start), descent.evaluations


class _OutOfStepsError(Exception):
    pass


class _Descent:
    def __init__(self, round_: RatingRound, rate: Callable[[FloatArray], Rated], start: Rated, nearest: bool) -> None:
        self.region, self.targets, self.rate, self.nearest = round_.region, round_.targets, rate, nearest
        self.start = start.points[0]
        self.best = start
        self.evaluations = 0
        self.low = self.region.low[self.region.real]
        self.span = self.region.high[self.region.real] - self.low
        sizes = np.abs(self.region.weights) @ (self.region.high - self.region.low)
        self.per_size = 1 / np.where(sizes > 0, sizes, 1)
        self.values: dict[bytes, FloatArray] = {}
        self.slopes: dict[bytes, FloatArray] = {}

    def run(self) -> Rated:
        from scipy.optimize import minimize

        limits = {"type": "ineq", "fun": lambda x: self._values(x)[1:], "jac": lambda x: self._slopes(x)[1:]}
        with suppress(_OutOfStepsError):
            minimize(
                lambda x: self._values(x)[0],
                (self.start[self.region.real] - self.low) / self.span,
                jac=lambda x: self._slopes(x)[0].copy(),
                bounds=[(0, 1)] * len(self.low),
                constraints=limits,
                method="SLSQP",
                options={"ftol": 1e-11 if self.nearest else 1e-7},
            )
        return self.best

    def finished(self) -> bool:
        arrived = self.nearest and self.targets.miss(self.best.wanted)[0] < _MARGIN
        spent = len(self.values) == _MOST_STEPS or self.evaluations > _MOST_EVALUATIONS
        return arrived or spent or optnet.stopping()

    def _values(self, position: FloatArray) -> FloatArray:
        if (key := position.tobytes()) not in self.values:
            if self.finished():
                raise _OutOfStepsError
            self.values[key] = self._measure(position[None])[0]
        return self.values[key]

    def _slopes(self, position: FloatArray) -> FloatArray:
        if (key := position.tobytes()) not in self.slopes:
            steps = _DIFFERENCE * np.eye(len(position))
            above, below = np.minimum(position + steps, 1), np.maximum(position - steps, 0)
            higher, lower = np.split(self._measure(np.vstack([above, below])), 2)
            self.slopes[key] = np.ascontiguousarray((higher - lower).T / np.diag(above - below))
        return self.slopes[key]

    @np.errstate(invalid="ignore")
    def _measure(self, positions: FloatArray) -> FloatArray:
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
        rooms = []
        if region.constraints:
            rooms += _room(asked @ region.weights.T, region.least, region.most, self.per_size)
        if self.nearest:
            cost = targets.miss(rated.wanted) ** 2
        else:
            cost = targets.objective(rated.wanted) + rated.doubt
            rooms += _room(rated.wanted, targets.low, targets.high, targets.weight, _MARGIN)
        measured = np.column_stack([cost, -rated.excess - _MARGIN, *rooms])
        return np.where(np.isfinite(measured), measured, 0.0)


def _room(
    values: FloatArray, low: FloatArray, high: FloatArray, weight: FloatArray, margin: float = 0.0
) -> list[FloatArray]:
    """The distances to the finite limits. Equal limits become a thin band, which may repeat without harm."""
    inset = np.where(low < high, margin, -1e-9)
    return [
        ((values - low) * weight - inset)[:, np.isfinite(low)],
        ((high - values) * weight - inset)[:, np.isfinite(high)],
    ]
