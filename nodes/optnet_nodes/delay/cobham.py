"""Cobham's formula, compiled."""

import numpy as np
from numpy.typing import NDArray

from optnet import FloatArray

from ..compiled import kernel


@kernel
def cobham(
    loads: FloatArray,
    capacity: FloatArray,
    rank: NDArray[np.int64],
    packet: float,
    delay: FloatArray,
    slope: FloatArray,
) -> None:
    """Fill in each class's delay and its slopes. Classes of one rank share a queue, and rank 0 goes first."""
    classes = len(rank)
    for link in range(len(capacity)):
        for served in range(classes):
            total = 0.0
            left_by_higher = left_by_own = capacity[link]
            for other in range(classes):
                total += loads[link, other]
                left_by_higher -= loads[link, other] * (rank[other] < rank[served])
                left_by_own -= loads[link, other] * (rank[other] <= rank[served])
            wait_per_load = packet / (left_by_higher * left_by_own)
            delay[link, served] = packet / capacity[link] + total * wait_per_load
            for other in range(classes):
                crowding = (rank[other] < rank[served]) / left_by_higher + (rank[other] <= rank[served]) / left_by_own
                slope[link, served, other] = wait_per_load * (1 + total * crowding)
