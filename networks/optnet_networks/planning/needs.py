"""What failed routings have shown about upgrades, and the sets that are worth trying next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from optnet import FloatArray

_COST_SCALE = 1e4
"""The solver's tolerances are absolute, so the dearest offer always costs this much."""


class Need(NamedTuple):
    """Offers of which one must be bought. It is `proved` if the router proved all the others together too little."""

    offers: list[int]
    proved: bool


def cheapest_meeting(needs: Sequence[Need], costs: FloatArray) -> list[int]:
    """The cheapest set with an offer from every need."""
    if not needs:
        return []
    meets = _matrix(needs, len(costs))
    return _solve(_scaled(costs, costs), meets, np.ones(len(needs)), meets.any(axis=0)) or []


def likeliest_cheaper(needs: Sequence[Need], costs: FloatArray, than: float) -> list[int] | None:
    """A set that costs less, meets every proved need and misses the fewest others; of such sets the dearest.

    The offers outside a need are the very set that failed, so that one is not proposed again.
    """
    count, prices, meets = len(costs), _scaled(costs, costs), _matrix(needs, len(costs))
    doubted = np.eye(len(needs))[:, [not need.proved for need in needs]]
    # After the offers comes a variable per doubted need, which excuses it.
    rows = np.block([[meets, doubted], [2 * meets - 1, np.zeros_like(doubted)], [-prices, np.zeros(doubted.shape[1])]])
    budget = float(_scaled(np.array(than), costs))
    least = np.concatenate([np.ones(len(needs)), 1 - (1 - meets).sum(axis=1), [1e-5 * _COST_SCALE - budget]])
    objective = np.append(-(prices + 1) / (2 * (budget + count)), np.ones(doubted.shape[1]))
    chosen = _solve(objective, rows, least, np.ones(len(objective)), gap=0.1)
    return None if chosen is None else [offer for offer in chosen if offer < count]


def _scaled(amounts: FloatArray, costs: FloatArray) -> FloatArray:
    return amounts * float(_COST_SCALE / (costs.max() or 1.0))


def _matrix(needs: Sequence[Need], offers: int) -> FloatArray:
    meets = np.zeros((len(needs), offers))
    for row, need in enumerate(needs):
        meets[row, need.offers] = 1
    return meets


def _solve(
    objective: FloatArray, rows: FloatArray, least: FloatArray, allowed: ArrayLike, gap: float = 0.0
) -> list[int] | None:
    """The variables that are 1 in the cheapest binary solution of `rows @ x >= least`."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    solution = milp(
        objective,
        constraints=LinearConstraint(rows, lb=least),
        integrality=np.ones(len(objective)),
        bounds=Bounds(0, np.asarray(allowed, float)),
        options={"mip_rel_gap": gap},
    )
    return None if solution.x is None else np.flatnonzero(solution.x > 0.5).tolist()
