"""Summaries and progress in a terminal."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich import box
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from ..message import Message
from ..result import Block, Facts, Grid, Result
from ..runtime.context import Listener, Progress
from .text import shown, summary_of

_ROWS_SHOWN = 20
_TASKS_SHOWN = 6
_QUIET_START_SECONDS = 0.7
_STALE_SECONDS = 1.5
_LOG_SECONDS = 5.0


def console(stderr: bool = False) -> Console:
    """A console that treats all text as text, and wraps lines only for a person."""
    made = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 200
    return made


def print_blocks(blocks: Iterable[Block], rows: int | None = _ROWS_SHOWN) -> None:
    """Print all but the charts."""
    out = console()
    with out.capture() as captured:
        for block in blocks:
            if isinstance(block, str):
                out.print("\n".join(map(shown, block.splitlines())), soft_wrap=True)
            elif isinstance(block, Facts):
                out.print(_facts(block), "")
            elif isinstance(block, Grid):
                out.print(_grid(block, rows))
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_reply(reply: Message) -> None:
    """Print a reply's summary and its warnings."""
    warnings = reply.warnings if isinstance(reply, Result) else ()
    print_blocks([*summary_of(reply), *(f"Warning: {warning}" for warning in warnings)])


def _facts(facts: Facts) -> Table:
    table = Table(Column(style="bold"), Column(overflow="fold"), box=None, show_header=False, pad_edge=False)
    for label, value in facts.values.items():
        table.add_row(shown(label), shown(value))
    return table


def _grid(grid: Grid, rows: int | None) -> Table:
    first = grid.rows[0] if len(grid.rows) else [""] * len(grid.header)
    columns = [
        Column(shown(name), overflow="fold", justify="right" if isinstance(cell, int | float) else "left")
        for name, cell in zip(grid.header, first, strict=True)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, title_justify="left")
    table.title = Text(shown(grid.title), style="bold", no_wrap=True, overflow="ignore") if grid.title else None
    for row in grid.rows[:rows]:
        table.add_row(*map(shown, row))
    hidden = len(grid.rows) - table.row_count
    table.caption, table.caption_justify = f"and {hidden:,} more\n" if hidden else " ", "left"
    return table


class _Board:
    """The latest event of each task. Nodes write to it freely; a thread of its own draws it a few times a second."""

    def __init__(self) -> None:
        self.latest: dict[tuple[str, str], tuple[Progress, float]] = {}
        self.started = monotonic()
        self.closed = threading.Event()

    def hear(self, event: Progress) -> None:
        self.latest[event.path, event.task] = (event, monotonic())

    def lines(self) -> list[str]:
        heard = list(self.latest.items())
        newest = max((time for _, (_, time) in heard), default=0.0)
        for key, (_, time) in heard:
            if time < newest - 60:
                self.latest.pop(key, None)
        recent = [event for _, (event, time) in heard if time >= newest - _STALE_SECONDS]
        lines = [_line(event) for event in sorted(recent, key=lambda event: event.path.count("."))]
        return list(dict.fromkeys(lines))[:_TASKS_SHOWN] or ["working"]

    def draw(self) -> None:
        if self.closed.wait(_QUIET_START_SECONDS):
            return
        out = console(stderr=True)
        if out.is_terminal or out.is_jupyter:
            from rich.live import Live

            with Live(console=out, transient=True, auto_refresh=False, redirect_stdout=False) as live:
                while not self.closed.wait(0.2):
                    live.update(self.panel(), refresh=True)
        else:
            while not self.closed.wait(1.0):
                out.print(f"[{monotonic() - self.started:.0f} s] {' | '.join(self.lines())}", soft_wrap=True)
                self.closed.wait(_LOG_SECONDS - 1.0)

    def panel(self) -> RenderableType:
        return Text(
            "\n".join([f"{monotonic() - self.started:.0f} s", *self.lines()]), no_wrap=True, overflow="ellipsis"
        )


def _line(event: Progress) -> str:
    count = f" {shown(event.done)}" if event.done or event.total else ""
    total = f"/{shown(event.total)}" if event.total else ""
    best = "" if event.best is None else f", best {shown(event.best)}"
    return shown(f"{event.path}{': ' if event.path else ''}{event.task}{count}{total}{best}")


@contextmanager
def progress_display() -> Iterator[Listener]:
    """Show progress on standard error: live in a terminal, otherwise a line every few seconds."""
    board = _Board()
    thread = threading.Thread(target=board.draw, name="optnet-progress", daemon=True)
    thread.start()
    try:
        yield board.hear
    finally:
        board.closed.set()
        thread.join()
