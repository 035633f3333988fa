import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from optnet import InputError
from optnet_nodes.tables import body, read_sheet, read_table, sheet

CLEAN = "site,flow,depth\nZürich,1.5,10\nOslo,-2.25,\nSão Paulo,1200.5,30\nOslo,4,40\n"
EXPECTED = {
    "site": ["Zürich", "Oslo", "São Paulo", "Oslo"],
    "flow": [1.5, -2.25, 1200.5, 4],
    "depth": [10, None, 30, 40],
}
HEADER, ROWS = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()),
    "Excel's hint": "sep=;\n" + GERMAN,
    "spaces around cells": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace(",1.5", ', "1.5"'),
    "question mark": CLEAN.replace(",\n", ",?\n"),
    "NA": CLEAN.replace(",\n", ",NA\n"),
    "spreadsheet error": CLEAN.replace(",\n", ",#DIV/0!\n"),
    "last gap left out": CLEAN.replace(",\n", "\n"),
    "title": "Flows of 2024\n\n" + CLEAN,
    "padded title": "Flows,,\n,,\n" + CLEAN,
    "export details": "Exported:,2024-01-05\nRows,4\n" + CLEAN,
    "comments": "# flows, by site, measured, twice\n" + CLEAN.replace("Oslo,4", "# checked\nOslo,4"),
    "commented header": "# " + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "group names": "Place,Measured,\n" + CLEAN,
    "units": f"{HEADER}\n,m3/s,m\n{ROWS}",
    "dashes for units": f"{HEADER}\n,-,-\n{ROWS}",
    "empty rows": CLEAN.replace("Oslo", "\n,,\n  \nOslo") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after rows only": HEADER + "\n" + ROWS.replace("\n", ",\n"),
    "row numbers": f",{HEADER}\n" + "".join(f"{n},{line}\n" for n, line in enumerate(ROWS.splitlines())),
    "R's row names": f"{HEADER}\n" + "".join(f'"{n + 1}",{line}\n' for n, line in enumerate(ROWS.splitlines())),
    "repeated header": CLEAN.replace("São", f"{HEADER}\nSão"),
    "totals": CLEAN + "Total,1203.75,80\n",
    "unlabelled totals": CLEAN + ",1203.75,80\n",
    "footnote": CLEAN + "\nSource: our survey\n",
    "class in another case": CLEAN.replace("Oslo,4", "OSLO,4"),
    "separate accents": CLEAN.replace("ü", "u\u0308"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "accountant's minus": CLEAN.replace("-2.25", "(2.25)"),
    "a unit in each cell": CLEAN.replace("0\n", "0 m\n"),
    "aligned": 'site  flow depth\nZürich   1.5 10\n Oslo -2.25 ?\n"São Paulo"\t1200.5 30 \nOslo 4 40\n',
    "aligned, no quotes": "site       flow  depth\n---------  ----  -----\nZürich  1.5  10\nOslo  -2.25  ?\n"
    "São Paulo  1200.5  30\nOslo  4  40\n",
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    **{encoding: CLEAN.encode(encoding) for encoding in ["utf-8-sig", "utf-16", "cp1252"]},
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_table(way, read, cells):
    assert cells(read(SAVED[way])) == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"column1": [1, 3], "column2": [2, 4]}),
        ("1,5;2,5\n3,5;4\n", {"column1": [1.5, 3.5], "column2": [2.5, 4]}),
        ("a,1,?\nb,2,3\n", {"column1": ["a", "b"], "column2": [1, 2], "column3": [None, 3]}),
        ("1,,2\n3,,4\n", {"column1": [1, 3], "column3": [2, 4]}),
        ("Title\n1,2,7\n3,4,9\n", {"column1": [1, 3], "column2": [2, 4], "column3": [7, 9]}),
        ("# a b\n1.5e+00  2\n 3 4 \n", {"a": [1.5, 3], "b": [2, 4]}),
        ("# of rooms,price\n1,2\n", {"# of rooms": [1], "price": [2]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("Results\n\nx\n1\n2\n", {"x": [1, 2]}),
        ("Plant,North\nRows,2\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("city\nNew York\nOslo\nSan Juan\n", {"city": ["New York", "Oslo", "San Juan"]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("850,852,fat\n0.5,0.6,7\n0.4,0.3,8\n", {"850": [0.5, 0.4], "852": [0.6, 0.3], "fat": [7, 8]}),
        ("0,1,2\n0.5,0.6,7\n0.4,0.3,8\n", {"0": [0.5, 0.4], "1": [0.6, 0.3], "2": [7, 8]}),
        ("x,x,\n1,2,3\n", {"x": [1], "x (2)": [2], "column3": [3]}),
        ("x,y\n?,?\n1,2\n?,?\n", {"x": [None, 1, None], "y": [None, 2, None]}),
        ('a,b\n5" pipe,1\n"x\n# y",2\n', {"a": ['5" pipe', "x # y"], "b": [1, 2]}),
        ("id,x\n#1,5\n#2,6\n", {"id": ["#1", "#2"], "x": [5, 6]}),
        ("kind,x\nsum,1\nmax,2\nsum,4\n", {"kind": ["sum", "max", "sum"], "x": [1, 2, 4]}),
        ("grade,x\nGood,1\nAverage,2\n", {"grade": ["Good", "Average"], "x": [1, 2]}),
        ("id,x\n7,1\n9,2\nMean,1.5\n", {"id": [7, 9], "x": [1, 2]}),
        ("name,x\na,1\nb,\n", {"name": ["a", "b"], "x": [1, None]}),
        ("a\tb\tc\nNode 1\tNode 2\t5\n", {"a": ["Node 1"], "b": ["Node 2"], "c": [5]}),
    ],
)
def test_headers_and_rows_are_told_apart(text, expected, read, cells):
    assert cells(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "a header but no rows"),
        ("a,b\n1,2\n3,5,4\n5,6\n", r"csv:3: this row has 3 cells.*decimal comma"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", r"csv:1: .*header of 2 names, but the rows have 4"),
        ('a,b\n1,2\n"x,3\n4,5\n', r"csv:3: a quote opens here"),
        ('a,b\nw,1\n"x,2\ny,3\n"z,4\nv,5\n', r"csv:3: a quote opens here"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", r"csv:3: .*fewer than 3 cells"),
        ("1,7,oops,2\n3,4,5,6\n3,4,5,6\n3,4,5,6\n", r"csv:1: 'oops'.*`header`"),
        ('{"a": 1}', "is JSON, not a table"),
        (b"a,b\n\x81\x8d,1\n", "`encoding`"),
        (b"PK\x03\x04broken", "as a workbook"),
        (b"PAR1\x15broken", "as Parquet"),
        (b"\x1f\x8b\x08broken", "cannot read"),
    ],
)
def test_a_broken_file_gets_its_cause(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text)


def test_an_absent_file_and_a_misspelt_setting_are_named(tmp_path, read):
    with pytest.raises(InputError, match=r"cannot read .*absent\.csv"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="did you mean 'decimal'"):
        read(CLEAN, decimals=",")


def test_settings_overrule_what_would_be_found(read, cells):
    assert cells(read("1,2\n3,4\n", header=True)) == {"1": [3], "2": [4]}
    assert cells(read("1,2\n3,4\n", names=["a", "b"])) == {"a": [1, 3], "b": [2, 4]}
    assert cells(read("a,b\nc,d\n", header=False)) == {"column1": ["a", "c"], "column2": ["b", "d"]}
    assert cells(read('odd "\n7,8,9\na:b\n1:2\n', skip=2, separator=":")) == {"a": [1], "b": [2]}
    assert cells(read("city,x\nŁódź,1\n".encode("cp1250"), encoding="cp1250")) == {"city": ["Łódź"], "x": [1]}


def test_notes_say_what_was_read_and_set_aside(read):
    assert read("Flows\n\n" + GERMAN + "Total;1203,75;80\n").notes == (
        "Read 4 rows and 3 columns from table.csv (separated by semicolons, decimal commas). Text: 'site'. "
        "1 cell is a gap.",
        "Set aside line 1 above the table.",
        "Set aside line 8 (totals) below the table.",
    )
    assert "Fewer than 3 cells on line 3" in read(SAVED["last gap left out"]).notes[1]


def test_a_sheet_keeps_cells_as_written_and_knows_their_lines(save):
    links = read_sheet(save('Links\n\nfrom;to;Rate\n007;NA;1,5\n\n"N\nO";1.10;-\nx;y;2\n'))
    assert (links.text(0), links.text(1)) == (["007", "N\nO", "x"], ["NA", "1.10", "y"])
    np.testing.assert_equal(links.numbers(links.index("rate")), [1.5, np.nan, 2])
    assert links.lines.tolist() == [4, 6, 8]
    with pytest.raises(InputError, match=r"csv:2: '10 Gbps' in the column 'rate' is not a number"):
        read_sheet(save("to,rate\na,10 Gbps\n")).numbers(1)


@pytest.mark.parametrize("text", [",7,3\n7,0,5\n3,2,0\n", "   7  3\n7  0  5\n3  2  0\n", "Demands\n;7;3\n7;;5\n3;2;\n"])
def test_a_matrix_may_have_numbers_for_names(text, save):
    matrix = read_sheet(save(text), header=True)
    assert (matrix.names, matrix.text(0), matrix.numbers(2)[0]) == (("column1", "7", "3"), ["7", "3"], 5)


def test_a_table_past_the_limit_is_refused(read, monkeypatch):
    with pytest.raises(InputError, match="limits are 100,000 columns"):
        read("1," * 100_001 + "1\n")
    monkeypatch.setattr(sheet, "MAX_CELLS", 100)
    with pytest.raises(InputError, match="51 rows and 2 columns"):
        read("1,2\n" * 51)


@pytest.mark.parametrize(
    ("first", "late", "value"),
    [("1.5,2", "?,2", None), ("1.5,2", "7 ,2", 7), ("1,5;2", "1.234;2", 1234), ("1.5,2", '"1,234",2', 1234)],
)
def test_a_spelling_that_first_occurs_far_down_is_read_too(first, late, value, read, cells):
    assert cells(read(f"{first}\n" * 300 + late))["column1"] == [1.5] * 300 + [value]


NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
WORDS = st.text('bcdé ,;"\t|', min_size=1, max_size=6).map(lambda text: f"w{text}z")


@given(
    st.lists(st.tuples(NUMBERS, WORDS, st.none() | NUMBERS), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_the_csv_module_writes_comes_back_exactly(read, cells, rows, separator, quoting, line_end):
    rows = [(0.5, "first", 0.25), *rows, (-0.5, "last", 0.75)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=line_end).writerows([("a", "b", "c"), *rows])
    assert cells(read(text.getvalue(), text="b")) == dict(zip("abc", map(list, zip(*rows, strict=True)), strict=True))


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["1", "a", ",", ",", " ", '"', '"', "\n", "\r\n", "\t"]), max_size=14), st.booleans())
@example(pieces=list('""1""'), spaces=False)
def test_the_fast_parser_agrees_with_the_csv_module(save, pieces, spaces):
    text = "x,y\n" + "1,2\n" * 110 + "".join(pieces) + "\n3,4\n"
    source = {"source": save(text.replace(",", " ") if spaces else text)}

    def outcome():
        try:
            found = read_sheet(source)
        except InputError as error:
            return str(error)
        return found.text(0), found.text(1), found.lines.tolist()

    fast = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(body, "_parsed", lambda *_: None)
        assert outcome() == fast


def test_a_last_row_of_tiny_numbers_is_no_total(read):
    assert len(read("charge,mass\n" + "".join(f"{n}e-19,{n}e-27\n" for n in range(1, 9))).values) == 8


def test_a_row_of_units_is_kept_beside_the_names_and_a_row_of_errors_is_data(tmp_path):
    (file := tmp_path / "links.csv").write_text("from,to,capacity,delay\n,,Gbit/s,us\na,b,1,2\nb,c,3,4\n")
    assert read_sheet(file).units == ("", "", "Gbit/s", "us")
    file.write_text(",Zürich,Bern,Oslo\nZürich,-,,#REF!\nBern,1,-,2\nOslo,3,4,-\n")
    assert (read_sheet(file).units, read_sheet(file).height) == ((), 3)
