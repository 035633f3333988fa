"""The search contract: a space in, the best candidates out, by way of `evaluate`."""

from typing import Generic, Literal, TypeVar

from pydantic import PositiveFloat, PositiveInt

from optnet import Array, FloatArray, Message, Result

Subject = TypeVar("Subject")


class BinarySpace(Message):
    """Candidates are rows of `size` booleans, at most `max_ones` of them true."""

    size: PositiveInt
    max_ones: int | None = None


class BoxSpace(Message):
    """Candidates are rows of floats from `low` to `high`. Integers and category codes are whole floats."""

    low: FloatArray
    high: FloatArray
    kinds: tuple[Literal["real", "integer", "categorical"], ...] = ()
    """One per dimension; by default all are real."""


class PermutationSpace(Message):
    """Candidates are rows that hold each of the integers below `size` once."""

    size: PositiveInt


Space = BinarySpace | BoxSpace | PermutationSpace


class Budget(Message):
    """When to stop. A limit set on the search node overrides the request's."""

    evaluations: PositiveInt | None = None
    work: PositiveFloat | None = None
    """In the units of `Scores.work`."""
    seconds: PositiveFloat | None = None
    stagnation: PositiveInt | None = None
    """Evaluations without a better candidate."""


class SearchRequest(Message, Generic[Subject]):
    """`subject` comes back unchanged in every `evaluate` request. `starts` holds candidates to try first."""

    space: Space
    subject: Subject | None = None
    starts: Array | None = None
    budget: Budget = Budget()


class Candidates(Message, Generic[Subject]):
    """A batch to score, one per row. If `around` is given, each is at most two changes away from it."""

    values: Array
    subject: Subject
    around: Array | None = None


class Scores(Message):
    """One score per candidate; lower is better, and NaN marks a failure.

    `objectives` has a row per candidate, for searches that keep a Pareto front. `work` is what the batch cost, in
    repeatable units of about a microsecond.
    """

    values: FloatArray
    objectives: FloatArray | None = None
    work: float = 0.0


class SearchResult(Result):
    """The best candidate, and what finding it took."""

    best: Array
    score: float
    evaluations: int
    work: float
