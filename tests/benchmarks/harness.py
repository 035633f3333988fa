"""What every benchmark shares. A benchmark is a module `bench_NAME.py` whose `run(data)` yields `Figures`."""

import statistics
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Figures:
    """One table of a benchmark's page: what was measured, how, and the rows."""

    title: str
    method: str
    header: list[str]
    rows: list[list]

    def markdown(self):
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        table = "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)
        return f"## {self.title}\n\n{self.method}\n\n{table}\n"


def _cell(value):
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)


def timed(work, repeats=1, clock=time.process_time):
    """The median seconds of `work()` and its last value. The default clock is this process's CPU time."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        value = work()
        seconds.append(clock() - start)
    return statistics.median(seconds), value


def verdict(met):
    """The last cell of a row that has a target."""
    return "met" if met else "**missed**"
