"""A result as HTML: the report, which is one file that works offline, and a fragment for notebooks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from numbers import Number
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ..message import Message
from ..network import Network
from ..nodes import Node
from ..result import Block, Chart, Facts, Grid, Result, Section
from .diagram import panels
from .figures import figure, is_wide
from .placement import Usage
from .text import shown, summary_of

MAX_ROWS = 200
MAX_NOTEBOOK_ROWS = 15
MAX_COLUMNS = 50
MAX_CHARTS = 60
MAX_CHARACTERS = 4_000
_HALF_PAGE_COLUMNS = 5
_HALF_PAGE_CHARACTERS = 90
_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class _Excerpt:
    """The part of a grid that is shown."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    omitted: str

    @property
    def wide(self) -> bool:
        """Whether it needs the whole width of the page."""
        longest = max((len(text) for row in self.rows for text in row), default=0)
        return len(self.header) > _HALF_PAGE_COLUMNS or longest > _HALF_PAGE_CHARACTERS


def report_html(result: Message, network: Node, usage: Usage, title: str) -> bytes:
    """The report of a run: the answer, the network with its calls and time, and then the result's own sections."""
    summary = summary_of(result)
    sections = _with_bounded_charts(result.sections()) if isinstance(result, Result) else []
    diagrams = panels(network, usage)
    page = _environment().get_template("report.html.jinja")
    blocks = [*summary, *(block for section in sections for block in section.blocks)]
    text = page.render(
        title=title,
        description=network.description if isinstance(network, Network) else "",
        result=result if isinstance(result, Result) else Result(),
        summary=summary,
        diagrams=[image for image, _ in diagrams],
        diagram_width=round(sum(width for _, width in diagrams)),
        timed=bool(usage),
        sections=[section for section in sections if section.blocks],
        has_charts=any(isinstance(block, Chart) for block in blocks),
    )
    # The library's megabytes go in last: through the template they would take longer than a small run.
    before, opening, after = text.encode(errors="backslashreplace").partition(b'<script id="plotly">')
    return b"".join([before, opening, _plotly_source() if opening else b"", after])


def result_html(result: Message) -> str:
    """The summary of a result, without scripts or charts."""
    page = _environment().get_template("notebook.html.jinja")
    summary = [block for block in summary_of(result) if not isinstance(block, Chart)]
    return page.render(result=result if isinstance(result, Result) else Result(), summary=summary)


def _with_bounded_charts(sections: Sequence[Section]) -> list[Section]:
    bounded, room = [], MAX_CHARTS
    for section in sections:
        blocks: list[Block] = []
        for block in section.blocks:
            room -= isinstance(block, Chart)
            if room >= 0 or not isinstance(block, Chart):
                blocks.append(block)
        if dropped := len(section.blocks) - len(blocks):
            blocks.append(f"{dropped:,} more charts are not drawn; a report has at most {MAX_CHARTS}.")
        bounded.append(Section(section.title, blocks))
    return bounded


def _is_narrow(section: Section) -> bool:
    """Whether the section can stand beside another."""
    charts = [block for block in section.blocks if isinstance(block, Chart)]
    columns = max((len(block.header) for block in section.blocks if isinstance(block, Grid)), default=0)
    return len(charts) <= 1 and not any(map(is_wide, charts)) and columns <= _HALF_PAGE_COLUMNS


def _cell(value: object) -> str:
    text = shown(value)
    text = text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]}…"
    # A file's name can hold bytes that are not UTF-8, and the page could then not be saved.
    return text.encode(errors="replace").decode()


def _is_figure(value: object) -> bool:
    """Whether a cell belongs on the right: a number, or one formatted as text."""
    return isinstance(value, Number) or (isinstance(value, str) and bool(re.fullmatch(r"[-+]?[\d.,]+%?", value)))


def _excerpt(grid: Grid, most_rows: int) -> _Excerpt:
    header = grid.header[:MAX_COLUMNS]
    rows = [list(row[:MAX_COLUMNS]) for row in grid.rows[:most_rows]]
    numeric = [any(_is_figure(row[column]) for row in rows if column < len(row)) for column in range(len(header))]
    sizes = {"rows": (len(rows), len(grid.rows)), "columns": (len(header), len(grid.header))}
    parts = [f"{kept:,} of {total:,} {noun}" for noun, (kept, total) in sizes.items() if kept < total]
    return _Excerpt(
        list(map(_cell, header)),
        [list(map(_cell, row)) for row in rows],
        numeric,
        f"The first {' and '.join(parts)}." if parts else "",
    )


def _runs(blocks: Sequence[Block]) -> list[tuple[bool, list[Block]]]:
    """The blocks in runs, and for each whether it holds grids and charts, which stand side by side where they fit."""
    return [(beside, list(run)) for beside, run in groupby(blocks, lambda block: isinstance(block, Grid | Chart))]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update(cell=_cell, excerpt=_excerpt, figure=figure, runs=_runs)
    environment.tests.update(
        narrow=_is_narrow, chart=lambda block: isinstance(block, Chart), facts=lambda block: isinstance(block, Facts)
    )
    environment.globals.update(MAX_ROWS=MAX_ROWS, MAX_NOTEBOOK_ROWS=MAX_NOTEBOOK_ROWS, asset=_asset)
    return environment


def _asset(name: str) -> str:
    return (_TEMPLATES / name).read_text("utf-8")


def _plotly_source() -> bytes:
    """Found without importing plotly, which would take longer than the whole report."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("the report's charts need the package plotly")
    return (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
