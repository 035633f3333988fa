import subprocess
import sys
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from optnet import InputError, Message
from optnet_nodes.tables import TableInput, read_sheet, read_table, sheet_names

COLUMNS = {
    "source": ["b", "a", None],
    "tiny": [1.234e-12, None, 1 / 3],
    "count": [1, 2, 3],
    "ok": [True, False, True],
    "day": [datetime(1970, 1, 2), None, datetime(1970, 1, 1, 0, 1)],
}
EXPECTED = COLUMNS | {"day": [86_400, None, 60]}
IN_MEMORY = {
    "columns": lambda: COLUMNS,
    "rows": lambda: [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)],
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas, nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas, Arrow": lambda: pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
    "pandas, objects": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "pandas, zone": lambda: pd.DataFrame(COLUMNS).assign(day=lambda frame: frame.day.dt.tz_localize("UTC")),
    "Polars": lambda: pl.DataFrame(COLUMNS),
    "Polars, lazy": lambda: pl.LazyFrame(COLUMNS).cast({"source": pl.Categorical, "count": pl.UInt8}),
    "Arrow": lambda: pa.table(COLUMNS),
    "with settings": lambda: {"source": pd.DataFrame(COLUMNS), "missing": "-999"},
}


@pytest.mark.parametrize("kind", IN_MEMORY)
def test_tables_in_memory(kind, cells):
    assert cells(read_table(IN_MEMORY[kind]())) == EXPECTED


@pytest.mark.parametrize("kind", ["csv", "parquet", "excel"])
def test_files_that_pandas_writes(kind, tmp_path, cells):
    path = tmp_path / "table.xlsx"
    getattr(pd.DataFrame(COLUMNS, index=[5, 9, 2]), f"to_{kind}")(path)
    assert cells(read_table(path)) == EXPECTED


def test_arrays_and_single_rows(cells):
    assert cells(read_table(np.array([[1, 2], [3, 4]]))) == {"column1": [1, 3], "column2": [2, 4]}
    assert cells(read_table({"source": [[1, "a"]], "names": ["x", "y"]})) == {"x": [1], "y": ["a"]}
    assert cells(read_table(np.array([(1, "a")], [("x", int), ("y", "U1")]))) == {"x": [1], "y": ["a"]}
    assert cells(read_table(np.ma.masked_equal([1, 2], 2))) == {"column1": [1, None]}
    assert cells(read_table({"x": 1.5, "y": "a"})) == {"x": [1.5], "y": ["a"]}
    assert cells(read_table(pd.DataFrame({"x": pd.Categorical([4, 6])}))) == {"x": ["4", "6"]}


def test_a_frame_of_floats_is_neither_copied_nor_changed():
    values = np.ones((20, 3))
    frame = pd.DataFrame(values, copy=False)
    assert np.shares_memory(read_table(frame).values, values)
    assert values.flags.writeable


def test_an_infinite_value_is_kept_and_pointed_out():
    table = read_table({"x": [*range(20), np.inf]})
    assert table.values[-1, 0] == np.inf
    assert table.notes[1:] == ("Check column 'x': a value on row 21 is infinite.",)


def test_arrays_need_neither_polars_nor_pandas():
    script = (
        "import sys, numpy, optnet_nodes.tables as t; t.read_table(numpy.ones((2, 2))); t.read_table({'a': [1, 2]});"
        "assert not {'polars', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (5, "expected a table"),
        (None, "expected a table"),
        (np.ones((2, 2, 2)), "expected a table"),
        (np.ones((0, 2)), "no rows"),
        ({}, "no columns"),
        ({"a": [1], "b": [1, 2]}, "differ in length"),
        ([[1], [1, 2]], "differ in length"),
        ({"a": [[1, 2], [3]]}, "one value per row"),
        (pl.DataFrame({"a": [[1]]}), "not numbers, dates or text"),
        (pd.DataFrame({"a": ["1", "2", "x"]}), "row 3 of the table: 'x'"),
    ],
)
def test_what_is_no_table_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_table(source)


def test_a_request_field_reads_its_file(save):
    class Request(Message):
        data: TableInput

    assert Request(data={"source": save("a;b\n1.000;2\n"), "decimal": ","}).data.values.tolist() == [[1000, 2]]


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Read me"
    book.active["A1"] = "About these data"
    data = book.create_sheet("Data")
    data["B2"] = "Links"
    for row, line in enumerate([("node", "rate", "typed"), ("007", 1.234, "1,5"), (8, "#N/A", "2.000")], 4):
        for column, value in enumerate(line, 2):
            data.cell(row, column, value)
    book.create_sheet("More").append(["only"])
    book["More"].append([1])
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_workbook_gives_its_first_table(workbook, cells):
    table = read_table(workbook)
    assert cells(table) == {"node": [7, 8], "rate": [1.234, None], "typed": [1.5, 2000]}
    assert "also has 'Read me' and 'More'" in table.notes[2]
    sheet = read_sheet(workbook)
    assert (sheet.text(0), sheet.lines.tolist()) == (["007", "8"], [5, 6])


def test_a_sheet_is_chosen_by_name_or_number(workbook, cells):
    assert sheet_names(workbook) == ["Read me", "Data", "More"]
    for wanted in ("more", 3):
        assert cells(read_table({"source": workbook, "sheet": wanted})) == {"only": [1]}
    with pytest.raises(InputError, match="did you mean 'Data'"):
        read_table({"source": workbook, "sheet": "Dta"})


def test_a_cell_in_the_far_corner_is_refused(workbook):
    book = openpyxl.load_workbook(workbook)
    book["Data"]["XFD10000"] = 1
    book.save(workbook)
    with pytest.raises(InputError, match="reaches to the cell XFD10000"):
        read_table(workbook)


def test_an_opendocument_sheet(tmp_path):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        return f'<table:table-cell office:value-type="float" office:value="{value}"/>'

    rows = [["Flows"], ["site", "flow"], ["Oslo", 0.1234567890123], ["Bern", 2]]
    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(tmp_path / "flows.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<office:body><table:table table:name="One">{body}</table:table></office:body>')
    table = read_table(tmp_path / "flows.ods")
    assert (table.names, table.levels) == (("site", "flow"), {"site": ("Bern", "Oslo")})
    assert table.values.tolist() == [[1, 0.1234567890123], [0, 2]]


def test_a_workbooks_error_cell_is_a_gap_that_keeps_its_text(tmp_path):
    book = openpyxl.Workbook()
    for row in [["a", "b"], [1, 5], [2, "#REF!"], [3, 0.25]]:
        book.active.append(row)
    book.save(tmp_path / "broken.xlsx")
    assert read_sheet(tmp_path / "broken.xlsx").text(1) == ["5", "#REF!", "0.25"]
    np.testing.assert_equal(read_table(tmp_path / "broken.xlsx").values[:, 1], [5, np.nan, 0.25])
