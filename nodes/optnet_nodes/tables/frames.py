"""Tables that are already in memory: pandas and Polars frames, arrays, columns and rows."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from optnet import InputError

from .sheet import Column, Numbers, Sheet
from .table import Table

if TYPE_CHECKING:
    import polars as pl

NAME = "the table"


def numeric_matrix(source: Any) -> tuple[list[str] | None, Numbers] | None:
    """The names and values of a frame or array that holds only numbers, without a copy if its layout allows."""
    if isinstance(source, np.ndarray) and source.dtype.kind in "fiub" and source.ndim in (1, 2):
        values = np.ma.filled(source.astype(np.float64, copy=False), np.nan)
        return None, np.asarray(values[:, None] if values.ndim == 1 else values)
    if _is_frame(source, "pandas"):
        kinds = set(source.dtypes.tolist())
        if all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds):
            return _pandas_names(source), source.to_numpy(np.float64)
    if _is_frame(source, "polars") and all(kind.is_float() or kind.is_integer() for kind in set(source.dtypes)):
        return [name.strip() for name in source.columns], source.to_numpy().astype(np.float64, copy=False)
    return None


def frame_sheet(source: Any, name: str = NAME) -> Sheet:
    """The columns of anything in memory."""
    header, columns = _header_and_columns(source)
    if len(lengths := {len(column) for column in columns}) > 1:
        raise InputError(f"the table's columns differ in length, from {min(lengths):,} to {max(lengths):,}")
    if not columns or not len(columns[0]):
        raise InputError(f"{name} has no {'rows' if columns else 'columns'}")
    return Sheet(name, header, columns, np.empty(0, np.int64))


def _is_frame(source: Any, package: str) -> bool:
    """Asks without importing the package."""
    return any(
        kind.__name__ == "DataFrame" and kind.__module__.partition(".")[0] == package for kind in type(source).__mro__
    )


def _pandas_names(frame: Any) -> list[str]:
    labels = frame.columns.tolist()
    return [(" ".join(map(str, label)) if isinstance(label, tuple) else str(label)).strip() for label in labels]


def _header_and_columns(source: Any) -> tuple[list[str] | None, list[Column]]:
    if isinstance(source, Table):
        return list(source.names), [_table_column(source, position) for position in range(len(source.names))]
    if _is_frame(source, "pandas"):
        return _pandas_names(source), [_pandas_column(column) for _, column in source.items()]
    if _is_frame(source, "polars"):
        return [name.strip() for name in source.columns], [_polars_column(column) for column in source]
    if isinstance(source, Mapping):
        return [str(name).strip() for name in source], [_any_column(cells) for cells in source.values()]
    if isinstance(source, np.ndarray) and source.dtype.names:
        return _header_and_columns({name: source[name] for name in source.dtype.names})
    if isinstance(source, np.ndarray) and source.ndim in (1, 2):
        return None, [_any_column(cells) for cells in np.atleast_2d(source.T)]
    if isinstance(source, list | tuple):
        return _rows_as_columns(source)
    if hasattr(source, "to_frame"):
        return _header_and_columns(source.to_frame())
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "collect_schema"):
        import polars as pl

        return _header_and_columns(source.collect() if isinstance(source, pl.LazyFrame) else pl.DataFrame(source))
    if hasattr(source, "__array__") and np.ndim(source) in (1, 2):
        return _header_and_columns(np.asarray(source))
    raise InputError(
        f"expected a table: a path, a data frame, a matrix, or a mapping of columns, not {reprlib.repr(source)}"
    )


def _rows_as_columns(rows: Sequence[Any]) -> tuple[list[str] | None, list[Column]]:
    if all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row)
        return _header_and_columns({name: [row.get(name) for row in rows] for name in names})
    widths = {len(row) if isinstance(row, list | tuple | np.ndarray) else None for row in rows}
    if len(widths) > 1:
        raise InputError("the table's rows differ in length")
    return None, [_any_column(cells) for cells in ([rows] if None in widths else zip(*rows, strict=True))]


def _table_column(table: Table, position: int) -> Column:
    name, values = table.names[position], table.values[:, position]
    if name in table.levels:
        return _texts(table.levels[name], np.nan_to_num(values, nan=-1).astype(np.int64), categories=True)
    return (values * 1e6).astype("datetime64[us]") if name in table.dates else values


def _any_column(cells: Any) -> Column:
    if hasattr(cells, "factorize"):
        return _pandas_column(cells)
    if type(cells).__module__.startswith("polars"):
        return _polars_column(cells)
    if isinstance(cells, Mapping):
        cells = list(cells.values())
    try:
        array = np.atleast_1d(cells)
    except ValueError:
        array = np.empty((0, 0))
    if array.ndim > 1:
        raise InputError(f"a column must hold one value per row, not {reprlib.repr(cells)}")
    if array.dtype.kind in "fiubM":
        return array
    if array.dtype.kind == "m":
        return np.asarray(array / np.timedelta64(1, "s"))
    return _texts(array.astype(str).tolist() if array.dtype.kind == "S" else np.atleast_1d(np.array(cells, object)))


def _pandas_column(column: Any) -> Column:
    kind = column.dtype.kind
    if isinstance(column.dtype, np.dtype) and kind in "fiubMm":
        return _any_column(column.to_numpy())
    if kind in "fiub":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    if kind == "M" and hasattr(column, "dt") and column.dt.tz is not None:
        return np.asarray(column.dt.tz_convert(None))
    try:
        codes, distinct = column.factorize()
    except TypeError:
        raise InputError(f"the column {column.name!r} must hold one value per row") from None
    return _texts(distinct.tolist(), codes, categories=column.dtype.name == "category")


def _polars_column(column: "pl.Series") -> Column:
    import polars as pl

    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise InputError(f"the column {column.name!r} holds {column.dtype}, not numbers, dates or text")
    if column.dtype in (pl.Date, pl.Datetime, pl.Duration):
        return _any_column(column.to_numpy())
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String).cast(pl.Categorical)
    if column.dtype in (pl.String, pl.Time):
        return _stripped(column.cast(pl.String))
    exact = column.dtype.is_float() or (column.dtype in (pl.Int64, pl.Boolean) and not column.has_nulls())
    return (column if exact else column.cast(pl.Float64)).to_numpy()


def _texts(cells: Any, codes: Any = None, categories: bool = False) -> Column:
    """Any values as text; or, with `codes`, the value at each code, where -1 is a gap."""
    import polars as pl

    texts = _stripped(pl.Series([None if cell is None else _spelled(cell) for cell in [*cells, None]], dtype=pl.String))
    texts = texts.head(-1) if codes is None else texts.gather(codes)
    return texts.cast(pl.Categorical) if categories else texts


def _spelled(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _stripped(texts: "pl.Series") -> "pl.Series":
    texts = texts.str.strip_chars()
    return texts.set(texts == "", None)
