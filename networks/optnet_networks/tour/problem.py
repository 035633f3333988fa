"""The profitable tour problem: which customers one vehicle should serve, and in what order."""

from collections import Counter
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from optnet import FloatArray, InputError, Message
from optnet.validation import validated
from optnet_nodes.data_files import parse_data, read_problem_text

MOST_CUSTOMERS = 2000
Number = Annotated[float, Field(ge=-1e100, le=1e100, allow_inf_nan=False)]
Amount = Annotated[float, Field(ge=0, le=1e100, allow_inf_nan=False)]


class TourStop(Message):
    """A place on the map."""

    name: str | None = None
    """What to call it; by default `depot`, or a customer's number from 1."""
    x: Number | None = None
    """Its position, which only a problem with `distances` may leave out."""
    y: Number | None = None
    """Its position along the other axis."""


class TourCustomer(TourStop):
    """A place that pays for a visit."""

    profit: Number
    """What serving it earns."""
    weight: Amount = 0.0
    """How much of the capacity it takes."""


class TourProblem(Message):
    """A depot, customers and one vehicle. The tour's profit is what its customers pay, less the cost of travel."""

    depot: TourStop = TourStop()
    """Where the tour starts and ends."""
    customers: tuple[TourCustomer, ...]
    """The customers that could be served."""
    capacity: Amount | None = None
    """The most weight that the vehicle takes; by default there is no limit."""
    cost_per_distance: Amount = 1.0
    """What a unit of distance costs."""
    distances: tuple[tuple[Amount, ...], ...] | None = None
    """From each row's place to each column's, the depot first; by default straight lines."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not 1 <= len(self.customers) <= MOST_CUSTOMERS:
            raise InputError(f"expected 1 to {MOST_CUSTOMERS:,} customers, not {len(self.customers):,}", ("customers",))
        name, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            last = len(self.names) - 1 - self.names[::-1].index(name)
            raise InputError(f"{count} places are called {name!r}", ("customers", last - 1))
        places = len(self.names)
        if self.distances is None:
            for place in np.flatnonzero(np.isnan(self.positions).any(axis=1)).tolist():
                keys = ("customers", place - 1) if place else ("depot",)
                raise InputError(f"{self.names[place]!r} needs x and y, as the problem has no distances", keys)
        elif {len(self.distances), *map(len, self.distances)} != {places}:
            raise InputError(
                f"distances must be {places} rows of {places}: the depot, then each customer", ("distances",)
            )
        return self

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The places' names. Here and in the arrays, the depot is place 0."""
        numbered = enumerate(self.customers, 1)
        return self.depot.name or "depot", *(customer.name or str(number) for number, customer in numbered)

    @cached_property
    def positions(self) -> FloatArray:
        return np.array([(place.x, place.y) for place in (self.depot, *self.customers)], np.float64)

    @cached_property
    def profits(self) -> FloatArray:
        return np.array([0.0, *(customer.profit for customer in self.customers)])

    @cached_property
    def weights(self) -> FloatArray:
        return np.array([0.0, *(customer.weight for customer in self.customers)])

    @cached_property
    def legs(self) -> FloatArray:
        """The distance from each place to each other."""
        x, y = self.positions.T
        legs: FloatArray = np.array(self.distances) if self.distances else np.hypot(x[:, None] - x, y[:, None] - y)
        np.fill_diagonal(legs, 0)
        return legs

    @cached_property
    def greatest_loss(self) -> float:
        """More than any tour can lose."""
        return float(self.cost_per_distance * self.legs.max(axis=1).sum() + np.abs(self.profits).sum()) or 1.0

    @property
    def weight_limit(self) -> float:
        """The capacity, with room for rounding: three weights of 0.1 fit into 0.3."""
        return np.inf if self.capacity is None else self.capacity * (1 + 1e-12)


def _read(source: Any) -> Any:
    if not isinstance(source, str | PathLike):
        return source
    document = parse_data(read_problem_text(Path(source)), Path(source))
    try:
        if not isinstance(document.value, dict):
            raise InputError("expected a tour problem: a mapping with a depot and customers")
        return validated(TourProblem, document.value, "key")
    except InputError as error:
        raise document.locate(error) from None


class TourRequest(Message):
    """A profitable tour problem to solve."""

    problem: Annotated[TourProblem, BeforeValidator(_read)] = Field(
        default_factory=lambda: _read(Path(__file__).with_name("example.json"))
    )
    """A YAML or JSON file, or a mapping; by default an example with 30 customers."""
