"""The arrays that the solver's kernels share. Python allocates them all, so that kernels count no references."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from optnet import FloatArray

from ...compiled import inner

Record: TypeAlias = Any
"""One element of a structured array, whose fields a kernel reads as attributes."""
Records: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.uint32]

IGNORED, BY_SHARE, ENFORCED, PINNED = 0, 1, 2, 3
"""How delay bounds count: not at all, as a penalty times each path's share, on every used path, or on pinned ones."""
PROHIBITIVE = 1e60
"""The toll that empties a banned path in one step."""


def record(**fields: type) -> np.dtype[Any]:
    """The type of an array's elements with these fields."""
    return np.dtype(list(fields.items()), align=True)


LINK = record(
    capacity=np.float64,
    propagation=np.float64,
    margin=np.float64,  # this share below its pole, a barrier continues as a parabola, so that any load has a cost
    price=np.float64,  # the barrier's slope
)
DEMAND = record(
    rate=np.float64,
    bound=np.float64,
    source=np.uint32,
    target=np.uint32,
    service=np.uint32,
    max_hops=np.uint32,
    max_paths=np.uint32,  # no limit, until the solver imposes the problem's
)
PATH = record(
    rate=np.float64,
    origin=np.float64,  # the rate where the last step began
    goal=np.float64,  # the rate at the full step
    floor=np.float64,  # no step takes the rate below it
    bound=np.float64,
    lateness=np.float64,  # delay / bound - 1
    multiplier=np.float64,
    stiffness=np.float64,  # the penalty's second derivative in lateness
    pressure=np.float64,  # its first derivative, where positive
    toll=np.float64,  # a cost per unit of rate on this path alone
    price=np.float64,  # marginal cost, toll included
    demand=np.uint32,
    first=np.uint32,
    end=np.uint32,
    open=np.bool_,  # its bound counts in full
    pinned=np.bool_,  # open, whether used or not
    banned=np.bool_,
)


class Merit(NamedTuple):
    """The function that the steps lower. With u a link's utilization, its part is

    `linear * u + barrier * u / (pole - u)`, plus the integral of its delay for an equilibrium.
    """

    linear: float
    barrier: float
    pole: float
    equilibrium: bool
    hard_capacity: bool
    bounds: int = IGNORED
    stiffness: float = 0.0


class Pool(NamedTuple):
    """The known paths. Demand `d` has `paths[first[d]:first[d + 1]]`, and a path crosses `hops[first:end]`."""

    demands: Records
    first: Indices
    paths: Records
    hops: Indices


class Costs(NamedTuple):
    """What a step needs of the `Loads`. Every array that a kernel is passed adds to the time to compile it."""

    cost: FloatArray
    curvature: FloatArray
    slope: FloatArray


class Loads(NamedTuple):
    """The links. Arrays are indexed by link and class, and derivatives by the loading class too."""

    links: Records
    load: FloatArray
    origin: FloatArray
    change: FloatArray
    stable: FloatArray  # the load, scaled down to where the delay model is defined
    queueing: FloatArray  # the model's delay there
    slope: FloatArray
    delay: FloatArray
    weight: FloatArray  # the merit's derivative in the delay
    cost: FloatArray  # and in the load
    curvature: FloatArray


@inner
def path_sum(values: FloatArray, service: int, hops: Indices, first: int, end: int) -> float:
    """The sum of one class's `values` over `hops[first:end]`."""
    total = 0.0
    for hop in range(first, end):
        total += values[hops[hop], service]
    return total
