"""Reading tables"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from optnet_nodes.tables import read_table

from .harness import Figures, timed, verdict

PEERS = ["pandas"]
MEGABYTES = 100
TARGET = 1.5


def decimals(rows, rng, columns=50):
    return pl.DataFrame(rng.normal(size=(rows, columns)).round(4))


def mixed(rows, rng):
    frame = decimals(rows, rng, 20).select(pl.when(pl.all() < 1.6).then(pl.all()))
    return frame.with_columns(
        site=rng.choice([f"site {number}" for number in range(200)], rows),
        grade=rng.choice(["good", "fair", "poor, rejected"], rows),
        day=np.datetime64("2020-01-01") + rng.integers(0, 2000, rows),
    )


def identified(rows, rng):
    return decimals(rows, rng, 20).with_columns(id=pl.format("item-{}", pl.Series(rng.permutation(rows) + 10**6)))


def timestamped(rows, rng):
    return decimals(rows, rng, 20).with_columns(time=np.datetime64("2020-01-01", "ms") + 1000 * rng.permutation(rows))


# What the file holds, how Polars writes it, and what pandas must be told in order to read it right.
FILES = {
    "50 columns, 4 decimals": (decimals, {}, {}),
    "50 columns, all digits": (lambda rows, rng: pl.DataFrame(rng.normal(size=(rows, 50))), {}, {}),
    "50 columns of small integers": (lambda rows, rng: pl.DataFrame(rng.integers(0, 1000, (rows, 50))), {}, {}),
    "2,000 columns": (partial(decimals, columns=2000), {}, {}),
    "text, dates, gaps as ?": (mixed, {"null_value": "?"}, {"na_values": "?", "parse_dates": ["day"]}),
    "a text identifier in each row": (identified, {}, {}),
    "a timestamp in each row": (timestamped, {"datetime_format": "%F %T"}, {"parse_dates": ["time"]}),
    "semicolons, decimal commas, CRLF": (
        decimals,
        {"separator": ";", "decimal_comma": True, "line_terminator": "\r\n"},
        {"sep": ";", "decimal": ","},
    ),
    "spaces": (decimals, {"separator": " "}, {"sep": r"\s+"}),
}


def files():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, (make, writing, reading) in FILES.items():
            rng = np.random.default_rng(0)
            height = MEGABYTES * 10**6 * 1000 // len(make(1000, rng).write_csv(**writing))
            make(height, rng).write_csv(path, **writing)
            ours, peer = [], []
            for _ in range(5):
                seconds, table = timed(partial(read_table, path))
                ours.append(seconds)
                seconds, frame = timed(partial(pd.read_csv, path, **reading))
                peer.append(seconds)
                assert table.values.shape == frame.shape
                np.testing.assert_allclose(table.values[:, 7], frame.iloc[:, 7], rtol=1e-9)
                del table, frame
            ratio = np.median(ours) / np.median(peer)
            rows.append([name, np.median(ours), np.median(peer), ratio, TARGET, verdict(ratio <= TARGET)])
    return Figures(
        f"A file of {MEGABYTES} MB",
        "CPU seconds of all threads, median of 5. `pandas.read_csv` is told the separator, the decimal mark, the gaps "
        "and the dates; `read_table` finds them, and also looks for wild values.",
        ["File", "optnet (s)", "pandas (s)", "Ratio", "Target", ""],
        rows,
    )


def frames():
    rows = []
    for height, width, repeats in [(500, 100, 200), (100_000, 1000, 3)]:
        values = np.asfortranarray(np.random.default_rng(0).normal(size=(height, width)))
        names = [f"x{column}" for column in range(width)]
        sources = {
            "NumPy": values,
            "pandas": pd.DataFrame(values, columns=names, copy=False),
            "pandas, one column of integers": pd.DataFrame(values, columns=names, copy=False).astype({"x0": int}),
            "Polars": pl.DataFrame(values, schema=names),
        }
        for name, source in sources.items():
            seconds, _ = timed(partial(read_table, source), repeats)
            tracemalloc.start()
            table = read_table(source)
            traced = tracemalloc.get_traced_memory()[1] / values.nbytes
            tracemalloc.stop()
            copies = 0 if np.may_share_memory(table.values, values) else max(1, round(traced))
            del table
            target, met = ("under 1 ms", seconds < 1e-3) if height == 500 else ("1 copy", copies <= 1)
            rows.append([f"{height:,} x {width:,}", name, seconds * 1e3, copies, target, verdict(met)])
    return Figures(
        "Tables in memory",
        "CPU time of `read_table`, which includes its search for infinite and wild values.",
        ["Size", "Source", "Time (ms)", "Copies", "Target", ""],
        rows,
    )


def run(data):
    yield files()
    yield frames()
