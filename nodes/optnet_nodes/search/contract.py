"""The search contract: a space in, the best candidates out, by way of `evaluate`."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Annotated, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from optnet import Array, BoolArray, Chart, Facts, FloatArray, Grid, InputError, IntArray, Message, Result, Section
from optnet.result import Block

from .spaces import Rows, Space, as_space

Subject = TypeVar("Subject")
StopReason = Literal[
    "evaluations",
    "work",
    "seconds",
    "stagnation",
    "interrupted",
    "exhausted",
    "converged",
    "selection-pressure",
    "generations",
    "local-optimum",
]


class Budget(Message):
    """When to stop. A limit set on the search node overrides the request's."""

    evaluations: PositiveInt | None = None
    """The most candidates to evaluate. Repeats are free."""
    work: PositiveFloat | None = None
    """The most work to spend, in the units of `Scores.work`."""
    seconds: PositiveFloat | None = None
    """The longest time to take. Unlike the other limits, it makes the result depend on the machine."""
    stagnation: PositiveInt | None = None
    """The most evaluations in a row without a better candidate."""


class SearchRequest(Message, Generic[Subject]):
    """A space to search for the candidate with the lowest score."""

    space: Annotated[Space, BeforeValidator(as_space)]
    """Where the candidates lie: a space, a (low, high) pair per dimension, or a mapping of `type` and fields."""
    subject: Subject | None = None
    """What the search is about. It comes back unchanged in every `evaluate` request."""
    starts: Array | None = None
    """Candidates to try first, one per row."""
    budget: Budget = Budget()
    """When to stop."""
    keep: PositiveInt = 10
    """How many of the best candidates to return as `leaders`."""
    work_each: NonNegativeFloat = 0.0
    """About how much work a candidate takes, if known. A search on a work budget then need not begin with just one."""

    @model_validator(mode="after")
    def _check_starts(self) -> Self:
        self.start_rows()
        return self

    def start_rows(self) -> Rows:
        """The starts in the space's own type; no rows if there are none."""
        if self.starts is None or not self.starts.size:
            return self.space.origin()[None][:0]
        rows = np.atleast_2d(self.starts)
        if rows.shape[1:] != (self.space.size,) or rows.dtype.kind not in "biuf":
            raise InputError(f"starts: each must be a row of {self.space.size} numbers")
        try:
            return np.ascontiguousarray(self.space.admit(rows))
        except InputError as error:
            raise InputError(f"starts: {error}") from None


class Candidates(Message, Generic[Subject]):
    """A batch to score."""

    values: Array
    """The candidates, one per row."""
    subject: Subject
    """The search request's `subject`."""
    around: Array | None = None
    """If given, a binary candidate from which each row differs in at most two places."""


class Flips(Message, Generic[Subject]):
    """A batch of binary candidates, each given by where it differs from one other."""

    around: BoolArray
    """The candidate that they differ from."""
    positions: IntArray
    """A row per candidate: one position to flip and -1, or a position to clear and one to set."""
    subject: Subject
    """The search request's `subject`."""

    def dense(self) -> Candidates[Subject]:
        """The same batch with every candidate spelt out."""
        return Candidates(values=flipped(self.around, self.positions), subject=self.subject, around=self.around)


def flipped(around: Rows, positions: Rows) -> Rows:
    """The rows that `Flips` with these fields stand for."""
    rows = np.repeat(around[None], len(positions), axis=0)
    places = np.where(positions < 0, positions[:, :1], positions)
    rows[np.arange(len(rows))[:, None], places] = ~around[places]
    return rows


class Scores(Message):
    """What a batch of candidates is worth."""

    values: FloatArray
    """One score per candidate. Lower is better, and NaN marks a failure."""
    objectives: FloatArray | None = None
    """A row of figures to minimise per candidate, from which the search keeps a Pareto front."""
    work: float = 0.0
    """What the batch cost, in repeatable units of about a microsecond."""
    causes: dict[int, str] = {}
    """Why candidates failed, by their row."""


class Scored(Message):
    """Candidates with their scores."""

    values: Array
    """The candidates, one per row."""
    scores: FloatArray
    """The score of each."""
    objectives: FloatArray | None = None
    """The objectives of each, on a Pareto front."""

    def grid(self, title: str = "") -> Grid:
        """A row per candidate."""
        objectives = np.empty((len(self.scores), 0)) if self.objectives is None else self.objectives
        header = ["score", *(f"objective {number + 1}" for number in range(objectives.shape[1])), "candidate"]
        rows = zip(self.scores.tolist(), objectives.tolist(), self.values, strict=True)
        return Grid(header, [[score, *figures, _spelled(values)] for score, figures, values in rows], title)


class History(Message):
    """How a search went, thinned to a few hundred points."""

    evaluations: IntArray
    """The evaluations made by each point of the convergence curve."""
    best: FloatArray
    """The best score at each point."""
    generations: IntArray
    """The generations whose selection pressure is recorded."""
    selection_pressure: FloatArray
    """The children made in each, per member of the population."""

    def section(self, score: str = "score", title: str = "Search") -> Section:
        """The charts of convergence and selection pressure for a report. `score` says what was minimised."""
        steps = {"x": self.evaluations, "y": self.best, "mode": "lines", "line": {"shape": "hv"}}
        charts = [Chart("Convergence", [steps], x="evaluations", y=f"best {score}")]
        if len(self.generations):
            pressure = {"x": self.generations, "y": self.selection_pressure, "mode": "lines+markers"}
            charts.append(Chart("Selection pressure", [pressure], x="generation", y="children per member"))
        return Section(title, charts)


class SearchResult(Result):
    """The best candidate, and what finding it took."""

    best: Array
    """The candidate with the lowest score."""
    score: float
    """Its score."""
    evaluations: NonNegativeInt
    """How many candidates were evaluated, repeats not counted."""
    work: float
    """The work that the evaluations reported."""
    stop_reason: StopReason = "converged"
    """The budget that ran out, or the method's own reason to stop."""
    leaders: Scored | None = None
    """The best few distinct candidates, best first."""
    front: Scored | None = None
    """The Pareto front by rising first objective, if the scores came with objectives."""
    failures: dict[str, int] = {}
    """How many candidates failed, by cause."""
    history: History | None = Field(default=None, exclude=True)
    """How the search went."""

    def acceptable(self) -> bool:
        return self.score < inf

    def summary(self) -> Sequence[Block]:
        facts = {"best": _spelled(self.best), "score": self.score, "evaluations": self.evaluations}
        facts |= {"failed": sum(self.failures.values())} if self.failures else {}
        return [Facts(facts | {"stopped by": self.stop_reason})]

    def sections(self) -> Sequence[Section]:
        blocks: list[Block] = [*self.tables().values()]
        if self.front and self.front.objectives is not None and self.front.objectives.shape[1] > 1:
            points = {"x": self.front.objectives[:, 0], "y": self.front.objectives[:, 1], "mode": "markers"}
            blocks.insert(0, Chart("Pareto front", [points], x="objective 1", y="objective 2"))
        return [*([self.history.section()] if self.history else []), Section("Candidates", blocks)]

    def tables(self) -> Mapping[str, Grid]:
        kept = {"leaders": (self.leaders, "The best candidates"), "front": (self.front, "The Pareto front")}
        return {name: scored.grid(title) for name, (scored, title) in kept.items() if scored}


def _spelled(candidate: Rows) -> str:
    if candidate.dtype == np.bool_:
        return "".join("01"[bit] for bit in candidate.tolist())
    return f"[{', '.join(f'{value:.10g}' for value in candidate.tolist())}]"
