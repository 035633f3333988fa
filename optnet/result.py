"""Results, and the blocks in which a result describes itself to the terminal, the report and CSV files.

All text in a block is plain text. Whoever renders it escapes it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from .message import Message


@dataclass(frozen=True)
class Facts:
    """Labelled values."""

    values: Mapping[str, object]


@dataclass(frozen=True)
class Grid:
    """Rows under a header. The terminal and the report show the first rows, and a CSV file all of them."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""


@dataclass(frozen=True)
class Chart:
    """A figure: traces and layout as plotly.js takes them, with arrays wherever it takes lists.

    `choices` adds a menu, labelled `prompt`, that draws one entry's traces over the others.
    """

    title: str
    traces: Sequence[Mapping[str, Any]]
    x: str = ""
    y: str = ""
    layout: Mapping[str, Any] = field(default_factory=dict)
    choices: Mapping[str, Sequence[Mapping[str, Any]]] = field(default_factory=dict)
    prompt: str = ""


Block: TypeAlias = str | Facts | Grid | Chart


@dataclass(frozen=True)
class Section:
    """A titled part of the report."""

    title: str
    blocks: Sequence[Block]


class Result(Message):
    """A reply meant for people too. The run fills in `seed`, `partial` and `warnings`.

    It holds no timings, so that equal seeds give equal results.
    """

    seed: int | None = None
    partial: bool = False
    warnings: tuple[str, ...] = ()

    def acceptable(self) -> bool:
        """Whether this answers the request. If not, the command line exits with 1."""
        return True

    def summary(self) -> Sequence[Block]:
        """The answer in a few blocks, for the terminal and the top of the report."""
        return [Facts({key: value for key, value in self.to_json().items() if key not in Result.model_fields})]

    def sections(self) -> Sequence[Section]:
        """The rest of the report."""
        return []

    def tables(self) -> Mapping[str, Grid]:
        """Tables to write to the run folder, each as NAME.csv."""
        return {}

    def _repr_html_(self) -> str:
        from .report.html import result_html

        return result_html(self)
