"""The parameter-optimization contract: inputs and goals in, the best inputs out, by way of `evaluate`."""

from collections.abc import Sequence
from typing import Generic, Literal, Self, TypeVar

from pydantic import Field, FiniteFloat, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from optnet import Facts, FloatArray, Grid, InputError, Message, Result, unknown
from optnet.result import Block
from optnet_nodes.search import Budget

from .constraints import Constraint
from .goals import Goal

Subject = TypeVar("Subject")
Kind = Literal["real", "integer", "categorical"]


class Input(Message):
    """One thing that can be set. It is fixed if `low` equals `high`, or if it has one level."""

    name: str
    kind: Kind = "real"
    low: FiniteFloat = 0.0
    high: FiniteFloat = 1.0
    levels: tuple[str, ...] = ()
    """A categorical input's choices. In arrays, a choice is its position here."""
    steps: tuple[FiniteFloat, ...] = ()
    """If given, the only values that a numeric input may take."""
    importance: NonNegativeFloat = 1.0
    """How much a change across its whole range sets two proposals apart."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.kind == "categorical") != bool(self.levels):
            raise InputError(f"input {self.name!r}: categorical inputs, and only they, have levels")
        if self.low > self.high:
            raise InputError(f"input {self.name!r}: low ({self.low:g}) is above high ({self.high:g})")
        return self


class ParameterProblem(Message, Generic[Subject]):
    """Values and ranges come first; among the inputs that meet them, minima and maxima decide."""

    inputs: tuple[Input, ...] = Field(min_length=1)
    """What can be set."""
    outputs: tuple[str, ...]
    """The names of the evaluator's columns."""
    goals: dict[str, Goal] = Field(min_length=1)
    """By output or input: a value, [low, high], min or max."""
    constraints: tuple[Constraint, ...] = ()
    """Linear constraints, such as `a + b = 1`. The evaluator sees only inputs that obey them."""
    subject: Subject | None = None
    """Comes back unchanged in every `evaluate` request."""
    starts: FloatArray | None = None
    """Rows of inputs to try first."""
    budget: Budget = Budget()
    """The limits of each search."""
    polish: bool = False
    """Finish with a gradient method on the real inputs; for smooth outputs that are cheap to evaluate."""
    alternatives: NonNegativeInt = 0
    """How many other answers to look for, with one search each."""
    separation: PositiveFloat = 0.2
    """The least distance between proposals, with each input measured in its range."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [*(given.name for given in self.inputs), *self.outputs]
        if len(set(names)) < len(names):
            raise InputError(f"the name {max(names, key=names.count)!r} is used twice among inputs and outputs")
        for name in self.goals:
            if name not in names:
                raise InputError(unknown("output or input", name, names), ("goals", name))
        numeric = [given.name for given in self.inputs if not given.levels]
        for name in (name for constraint in self.constraints for name in constraint.weights):
            if name not in numeric:
                raise InputError(unknown("numeric input", name, numeric), ("constraints",))
        if self.starts is not None and self.starts.shape[1:] != (len(self.inputs),):
            raise InputError(f"starts must have one column for each of the {len(self.inputs)} inputs", ("starts",))
        return self


class Trials(Message, Generic[Subject]):
    """A batch to evaluate: a row per trial and a column per input, fixed ones included."""

    values: FloatArray
    subject: Subject


class Outcomes(Message):
    """A row per trial and a column per output. A trial with NaN where there is a goal can never win."""

    values: FloatArray
    doubt: FloatArray | None = None
    """Per trial, a cost added to the minima and maxima, in units of the goals' scales."""
    excess: FloatArray | None = None
    """Per trial, how far it lies outside the region in which the evaluator can be trusted; at most 0 inside."""
    work: float = 0.0


class Proposal(Message):
    """Inputs, and what the evaluator gave for them."""

    inputs: dict[str, float | int | str]
    outputs: dict[str, float]
    unmet: tuple[str, ...]
    """The goals that it misses."""
    trusted: bool
    """Whether it lies where the evaluator can be trusted."""
    values: FloatArray = Field(exclude=True)
    """The inputs as a row of `Trials`."""


class ParameterResult(Result):
    """The best inputs found or, if none met the goals, the nearest."""

    status: Literal["reached", "unreachable"]
    """`unreachable` says that the search found no such inputs, which only an exhaustive search proves."""
    best: Proposal
    alternatives: tuple[Proposal, ...]
    evaluations: int

    def acceptable(self) -> bool:
        return self.status == "reached"

    def summary(self) -> Sequence[Block]:
        proposals = [each.inputs | each.outputs for each in (self.best, *self.alternatives)]
        header = ["", "best", *(f"alternative {number}" for number in range(1, len(proposals)))]
        rows = [[name, *(each[name] for each in proposals)] for name in proposals[0]]
        missed = {"goals missed": ", ".join(self.best.unmet)} if self.best.unmet else {}
        return [Facts({"status": self.status, **missed, "evaluations": self.evaluations}), Grid(header, rows)]
