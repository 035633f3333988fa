"""Goals: what is wanted of each output, and how far a batch of outcomes is from it."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import FiniteFloat, NonNegativeFloat, PositiveFloat, model_validator

from optnet import BoolArray, FloatArray, InputError, Message

_FORMS = "a goal is a number, [low, high], min or max"


class Goal(Message):
    """A value, a range or a direction. Written short, it is a number, `[low, high]`, `min` or `max`."""

    low: FiniteFloat | None = None
    """The least acceptable value."""
    high: FiniteFloat | None = None
    """The greatest acceptable value."""
    direction: Literal["min", "max"] | None = None
    """Which way is better, once every value and range is met."""
    tolerance: NonNegativeFloat | None = None
    """How far off still counts as met: by default 1% of `scale` for a value, and nothing for a range."""
    scale: PositiveFloat | None = None
    """The size of a typical difference, which makes goals in different units comparable."""
    weight: PositiveFloat = 1.0
    """How much this goal counts against the others."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, given: Any) -> Any:
        match given:
            case str() if given.strip().lower() in {"min", "max"}:
                return {"direction": given.strip().lower()}
            case Real() if not isinstance(given, bool):
                return {"low": given, "high": given}
            case [low, high]:
                return {"low": None if low == -math.inf else low, "high": None if high == math.inf else high}
            case {"value": value, **rest}:
                return {"low": value, "high": value, **rest}
            case Mapping() | Goal():
                return given
        raise InputError(f"{_FORMS}, not {given!r}")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low is None and self.high is None and self.direction is None:
            raise InputError(f"the goal asks for nothing: {_FORMS}")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise InputError(f"the range [{self.low:g}, {self.high:g}] is empty: put the lower end first")
        return self

    @property
    def is_value(self) -> bool:
        return self.low is not None and self.low == self.high

    def __str__(self) -> str:
        if self.is_value:
            return f"{self.low:g}"
        if self.low is not None and self.high is not None:
            limits = f"{self.low:g} to {self.high:g}"
        elif self.low is not None:
            limits = f"at least {self.low:g}"
        else:
            limits = "" if self.high is None else f"at most {self.high:g}"
        return ", ".join(filter(None, (self.direction, limits)))


class Targets(NamedTuple):
    """Goals as arrays, one entry per goal. The methods take values whose last axis runs over the goals."""

    low: FloatArray
    high: FloatArray
    tolerance: FloatArray
    sign: FloatArray
    weight: FloatArray
    """Per unit of the output."""
    firmness: float
    """What a unit of miss costs. Beside a minimum or maximum it is high, so that no tolerance is spent on those."""

    @classmethod
    def of(cls, goals: Mapping[str, Goal]) -> "Targets":
        rows = [
            (
                -math.inf if goal.low is None else goal.low,
                math.inf if goal.high is None else goal.high,
                0.01 * (goal.scale or 1.0) * goal.is_value if goal.tolerance is None else goal.tolerance,
                {"min": 1.0, "max": -1.0, None: 0.0}[goal.direction],
                goal.weight / (goal.scale or 1.0),
            )
            for goal in goals.values()
        ]
        low, high, tolerance, sign, weight = np.array(rows).T
        return cls(low, high, tolerance, sign, weight, 10.0 if sign.any() and np.isfinite([low, high]).any() else 1.0)

    def gaps(self, values: FloatArray) -> FloatArray:
        """How far each value lies outside its goal's limits."""
        return np.maximum(np.maximum(self.low - values, values - self.high), 0)

    def met(self, values: FloatArray) -> BoolArray:
        return self.gaps(values) <= self.tolerance

    def miss(self, values: FloatArray) -> FloatArray:
        """The weighted distance from the values and ranges wanted."""
        return np.sqrt(self.gaps(values) ** 2 @ self.weight**2)

    def objective(self, values: FloatArray) -> FloatArray:
        """The weighted sum of what is to be minimized, less what is to be maximized."""
        return values @ (self.sign * self.weight)

    def cost(self, values: FloatArray) -> FloatArray:
        """All goals in one number."""
        return self.objective(values) + self.firmness * self.miss(values)
