"""From any source to a table."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from .names import default_name
from .table import Kind, Table


def read(source: Any, kinds: Mapping[str, Kind]) -> Table:
    """The work of `read_table`."""
    if isinstance(source, Mapping) and "source" in source:
        source = source["source"]
    if isinstance(source, np.ndarray | list):
        values = np.asarray(source, np.float64)
        return Table(names=tuple(map(default_name, range(values.shape[1]))), values=values)
    if hasattr(source, "iloc") and all(kind.kind in "fiub" for kind in set(source.dtypes.tolist())):
        return Table(names=tuple(map(str, source.columns.tolist())), values=source.to_numpy(np.float64))
    import polars as pl

    if isinstance(source, str | os.PathLike):
        with open(source, encoding="utf-8-sig") as file:
            separator = max(",;\t", key=file.readline().count)
        source = pl.read_csv(source, separator=separator, null_values=["?", "NA"], infer_schema_length=None)
    frame = pl.DataFrame(source)
    columns, levels = [], {}
    for column in frame:
        if column.dtype == pl.String:
            try:
                column = column.str.strip_chars().cast(pl.Float64)
            except pl.exceptions.InvalidOperationError:
                found = levels[column.name.strip()] = tuple(column.drop_nulls().unique().sort())
                column = column.cast(pl.Enum(found)).to_physical()
        columns.append(column.cast(pl.Float64).to_numpy())
    return Table(names=tuple(name.strip() for name in frame.columns), values=np.array(columns).T, levels=levels)
