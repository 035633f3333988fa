import csv
import io
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optnet import InputError
from optnet_nodes.tables import read_table


def column(values, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("id", "x"), *enumerate(values, 10)])
    return text.getvalue()


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("written", "separator", "expected"),
    [
        (["1,234", "2,500"], ";", [1.234, 2.5]),
        (["1.234", "2.500"], ",", [1.234, 2.5]),
        (["1.234", "2.500"], "\t", [1.234, 2.5]),
        (["1.234", "2.5"], ";", [1.234, 2.5]),
        (["1.234", "1.000.000"], ";", [1234, 1e6]),
        (["1,234", "12,34,567"], ",", [1234, 1234567]),
        (["1'234.5", "5-"], ",", [1234.5, -5]),
        (["$1,200.50", "-$3"], ",", [1200.5, -3]),
        (["12,5 €", "3 €"], ";", [12.5, 3]),
        (["25%", "50 %"], ",", [0.25, 0.5]),
        (["1E3", "\uff11\uff12"], ",", [1000, 12]),
        (["TRUE", "false", "NA"], ",", [1, 0, None]),
        (["1", "-", "None", "n/a", "inf"], ",", [1, None, None, None, np.inf]),
        (["None", "Na", "NA", "-"], ",", ["None", "Na", None, "-"]),
        (["1Story", "2Story", "1.5Fin", "SLvl"], ",", ["1Story", "2Story", "1.5Fin", "SLvl"]),
        (["1_000", "2_5"], ",", ["1_000", "2_5"]),
    ],
)
def test_spellings_of_numbers_gaps_and_classes(written, separator, expected, read, cells):
    assert cells(read(column(written, separator)))["x"] == expected


@pytest.mark.parametrize(("written", "separator"), [("1,234", ","), ("1,234", "\t"), ("1.234", ";"), ("1.234", "\t")])
def test_thousands_or_decimals_are_asked_for(written, separator, read, cells):
    text = column(["987", written], separator)
    with pytest.raises(InputError, match=rf"csv:3: '{written}' in the column 'x' could.*`decimal`"):
        read(text)
    for mark in ".,":
        assert cells(read(text, decimal=mark))["x"] == [987, 1.234 if mark in written else 1234]


@pytest.mark.parametrize("strays", [1, 30, 150])
def test_a_number_column_never_silently_becomes_text(strays, read):
    text = column([*np.arange(40) + 0.5, *["too low"] * strays])
    with pytest.raises(InputError, match=r"csv:42: 'too low' in the column 'x' is not a number.*`missing`.*`text`"):
        read(text)
    assert np.isnan(read(text, missing="too low").values[:, 1]).sum() == strays
    assert len(read(text, text=["X"]).levels["x"]) == 41


@pytest.mark.parametrize("written", [["1", "2", "3", "A 1", "B 2", "C 3"], ["5 kg", "500 g", "2 kg"]])
def test_a_mixed_column_is_text_and_the_notes_say_why(written, read):
    table = read(column(written))
    assert "x" in table.levels
    assert "Read 'x' as text, since" in table.notes[1]


def test_a_number_may_stand_for_a_gap(read, cells):
    assert cells(read(column(["-999", "-999.0", "5"]), missing=-999))["x"] == [None, None, 5]


def test_classes_are_joined_unless_kept_as_written(read, cells):
    text = column(["Aa", "aa", "Aa", "NA"])
    assert cells(read(text))["x"] == ["Aa", "Aa", "Aa", None]
    assert "read 'aa' as 'Aa'" in read(text).notes[1]
    assert cells(read(text, text="x"))["x"] == ["Aa", "aa", "Aa", "NA"]


@pytest.mark.parametrize("extra", [[], ["id 5", None]])
def test_very_many_identifiers_keep_their_rows(extra, cells):
    names = [f"id {number}" for number in np.random.default_rng(0).permutation(12_000)] + extra
    assert cells(read_table({"x": names}))["x"] == names


DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"]
TIMES = ["T%H:%M:%S", " %H:%M:%S.%f", " %H:%M", " %I:%M %p", "T%H:%M:%SZ", "T%H:%M:%S+00:00"]


@given(
    st.lists(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)), max_size=4),
    st.sampled_from(DAYS),
    st.sampled_from(["", *TIMES]),
)
def test_dates_in_the_usual_spellings(read, moments, day, time):
    written = [moment.strftime(day + time) for moment in [*moments, datetime(2024, 1, 31, 15, 4, 5)]]
    table = read(column(written))
    assert table.dates == ("x",)
    expected = [datetime.strptime(text, day + time).replace(tzinfo=UTC).timestamp() for text in written]
    np.testing.assert_allclose(table.values[:, 1], expected, rtol=0, atol=1e-5)


def test_dates_may_mix_spellings_zones_and_gaps(read, cells):
    written = ["?", "2024-01-05", "2024-01-05 08:30", "2024-01-05T08:30:00+02:00", "5 Jan 2024", "1/31/2024"]
    day = seconds(2024, 1, 5)
    assert cells(read(column(written)))["x"] == [None, day, day + 30600, day + 23400, day, seconds(2024, 1, 31)]


def test_the_order_of_day_and_month_is_asked_for(read):
    text = column(["01/01/2024", "01/02/2024"])
    with pytest.raises(InputError, match=r"csv:3: '01/02/2024'.*`date_order`"):
        read(text)
    assert read(text, date_order="day-first").values[1, 1] == seconds(2024, 2, 1)
    assert read(text, date_order="month-first").values[1, 1] == seconds(2024, 1, 2)
    with pytest.raises(InputError, match=r"csv:4: '2024-02-30' .* is not a date"):
        read(column(["2024-01-01", "2024-01-02", "2024-02-30"]))


def test_serial_numbers_are_dates_where_the_name_says_so(read, cells):
    table = read("Order date,sales to date,update\n45296.5,45296,45296\n")
    assert read("Day,views per day\n45296,45296\n").dates == ("Day",)
    assert cells(table) == {"Order date": [seconds(2024, 1, 5, 12)], "sales to date": [45296], "update": [45296]}


def test_columns_are_read_as_the_kinds_of_training(read, cells):
    kinds = {"code": "text", "Day": "date", "size": "number", "absent": "text"}
    table = read('code,day,size,unused\n007,45296,,"1,234"\n', kinds)
    assert cells(table) == {"code": ["007"], "day": [seconds(2024, 1, 5)], "size": [None]}
    assert cells(read_table(read_table({"code": [7, 8.5]}), kinds)) == {"code": ["7", "8.5"]}
    with pytest.raises(InputError, match=r"csv:2: 'big' in the column 'size' is not a number"):
        read("code,size\na,big\n", kinds)


def test_names_forgive_case_and_spaces_where_that_is_unambiguous(read):
    table = read("Flow  rate ,pH,PH,model year,empty\n1,2,3,4,\n")
    assert [table.index(name) for name in ["flow rate", "pH", " PH", "Model_Year"]] == [0, 1, 2, 3]
    for name, message in {"ph": "'pH' or 'PH'", "flow rat": "did you mean", "empty": "set aside: no values"}.items():
        with pytest.raises(InputError, match=message):
            table.index(name)
    assert read("5,6\n7,9\n").index("2") == 1


def test_a_wild_value_is_pointed_out_with_its_line(read):
    values = np.random.default_rng(0).normal(20, 5, 200).round(2)
    assert len(read(column(values)).notes) == 1
    values[[50, 60, 70]] = -999
    assert "wild value -999 on line 52 and 2 more" in read(column(values)).notes[1]


@pytest.mark.parametrize(
    ("name", "shape", "texts", "gaps"),
    [
        ("AmesHousing.txt", (2930, 82), 43, 13_278 + 719),
        ("Chemical-II.csv", (1066, 58), 0, 0),
        ("Concrete_Data.csv", (1030, 9), 0, 0),
        ("ENB2012_damaged.csv", (768, 10), 0, 0),
        ("ENB2012_data.csv", (768, 10), 0, 0),
        ("auto-mpg.csv", (398, 9), 1, 6),
        ("auto-mpg.data", (398, 9), 1, 6),
        ("communities.data", (1994, 128), 1, 39_202),
        ("tecator.csv", (240, 125), 0, 0),
        ("winequality-red.csv", (1599, 12), 0, 0),
    ],
)
def test_published_tables_read_as_their_sources_describe_them(name, shape, texts, gaps, real_data):
    table = read_table(real_data / "tables" / name)
    assert (table.values.shape, len(table.levels), np.isnan(table.values).sum()) == (shape, texts, gaps)
    assert ("wild value 6366 on line 625" in table.notes[-1]) == ("damaged" in name)
