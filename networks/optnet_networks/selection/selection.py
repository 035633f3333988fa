"""The messages of feature selection: what its search is about, and its result."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from optnet import BoolArray, Chart, Grid, IntArray, Message, Section
from optnet_nodes.regression import RegressionResult, TrainingSet
from optnet_nodes.search import History, SearchResult


class FrontPoint(Message):
    """The best subset found of its size."""

    estimated_error: float
    features: tuple[str, ...]


class Selection(Message):
    """What a search for features is about. Its candidates have a place for each feature that is not required."""

    training: TrainingSet
    price: float | None
    """What each feature adds to a score, if the orchestrator's settings fix that."""
    work_each: float = 0.0

    @cached_property
    def free(self) -> IntArray:
        """The positions of the features that the search decides on."""
        features = self.training.features
        return np.delete(np.arange(len(features)), [features.index(name) for name in self.training.include])

    def masks(self, candidates: BoolArray) -> BoolArray:
        """The candidates with the required features put in."""
        if not self.training.include:
            return candidates
        masks = np.ones((len(candidates), len(self.training.features)), bool)
        masks[:, self.free] = candidates
        return masks

    def names(self, candidate: BoolArray) -> tuple[str, ...]:
        """The features of one candidate."""
        return tuple(self.training.features[at] for at in np.flatnonzero(self.masks(candidate[None])).tolist())

    def front(self, found: SearchResult) -> list[FrontPoint]:
        """The search's front of error against size, smallest first."""
        if found.front is None or found.front.objectives is None:
            return []
        points = zip(found.front.objectives[::-1, 0], found.front.values[::-1], strict=True)
        return [FrontPoint(estimated_error=error, features=self.names(candidate)) for error, candidate in points]


class SelectionResult(RegressionResult):
    """The chosen features and their model."""

    front: tuple[FrontPoint, ...] = ()
    """Error against size: the subsets that no smaller one beats, smallest first."""
    stop_reason: str = ""
    """Why the search ended."""
    regressor: dict[str, Any] = {}
    """What else the regressor says of the model, such as its `settings`."""
    history: History | None = Field(default=None, exclude=True)

    def facts(self) -> dict[str, object]:
        return super().facts() | {"Subsets fitted": f"{self.evaluations:,} (stopped by: {self.stop_reason})"}

    def sections(self) -> Sequence[Section]:
        sections = [*super().sections()]
        if self.front:
            sizes, errors = [len(point.features) for point in self.front], [p.estimated_error for p in self.front]
            curve = {"x": sizes, "y": errors, "mode": "lines+markers"}
            chart = Chart("The best subset found of each size", [curve], x="features", y="estimated error")
            sections.append(Section("Error against number of features", [chart, self.tables()["front"]]))
        return [*sections, self.history.section("score")] if self.history else sections

    def tables(self) -> Mapping[str, Grid]:
        rows = [[len(point.features), point.estimated_error, ", ".join(point.features)] for point in self.front]
        return {**super().tables(), "front": Grid(["size", "estimated error", "features"], rows)}
