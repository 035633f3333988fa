import math
import unicodedata

import pandas as pd
import polars as pl
import pytest

from optnet import InputError
from optnet_nodes.topologies import read_problem

LINKS = "source,target,capacity_mbps,propagation_ms\nZürich,NA,100,0.5\nNA,007,2500.5,1.25\n007,NA,40,2\n"
DEMANDS = "source,target,rate_mbps,class,max_delay_ms\nZürich,007,12.5,EF,4\n007,NA,3,af2,\n"
MATRIX = ",Zürich,NA,007\nZürich,-,,12.5\nNA,0,0,0\n007,0,3,0\n"


def flows(problem):
    return [(problem.demand_name(at), rate) for at, rate in enumerate(problem.demands.rate_mbps)]


@pytest.fixture
def clean(write):
    return read_problem(write("links.csv", LINKS), demands=write("demands.csv", DEMANDS))


def test_lists_of_links_and_demands(clean):
    assert clean.nodes == ("Zürich", "NA", "007")
    assert clean.links.capacity_mbps.tolist() == [100, 2500.5, 40]
    assert flows(clean) == [("Zürich -> 007", 12.5), ("007 -> NA", 3)]
    assert (clean.demands.service_class.tolist(), clean.demands.max_delay_ms.tolist()) == ([0, 2], [4, math.inf])


@pytest.mark.parametrize(
    "text",
    [
        "Backbone 2024\n\n" + LINKS.replace(",", ";").replace(".", ","),
        "Id,From,To,Capacity (Gbit/s),Latency [µs]\n1,Zürich,NA,0.1,500\n2,na,007,2.5005,1250\n3,007,NA,0.04,2000\n",
        "A end\tZ end\tbandwidth\tlength km\nZürich\tNA\t100\t100\nNA\t007\t2500.5\t250\n007\tNA\t40\t400\n",
    ],
)
def test_other_headers_units_and_dialects_give_the_same_links(write, clean, text):
    problem = read_problem(write("other.csv", text, "cp1252"), demands=write("demands.csv", DEMANDS))
    assert problem.nodes == clean.nodes
    for column in ("source", "target", "capacity_mbps", "propagation_ms"):
        assert problem.links[column] == pytest.approx(clean.links[column])


@pytest.mark.parametrize(
    "text",
    [
        MATRIX,
        "from/to,007,NA,Total\nZÜRICH,12.5,0,12.5\n007,,3,3\nTotal,12.5,3,15.5\n",
        "Zürich,NA,007\n0,0,12.5\n0,0,0\n0,3,0\n",
        "Zürich,007,12.5\n007,NA,3\n",
        "demand,src,dst,rate (kbps)\n1,Zürich,007,12500\n2,007,NA,3000\n",
        unicodedata.normalize("NFD", DEMANDS),
    ],
)
def test_matrices_and_other_lists_give_the_same_demands(write, clean, text):
    assert flows(read_problem(write("links.csv", LINKS), demands=write("other.csv", text))) == flows(clean)


def test_frames(clean):
    links = {"source": ["Zürich", "NA", "007"], "target": ["NA", "007", "NA"], "capacity": [100.0, 2500.5, 40.0]}
    matrix = pd.DataFrame({"007": [12.5, 0], "NA": [0, 3]}, index=["Zürich", "007"])
    for frame in (pd.DataFrame(links), pl.DataFrame(links)):
        assert flows(read_problem({"links": frame, "demands": matrix})) == flows(clean)


def test_a_workbook_holds_a_whole_problem(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "plan.xlsx") as book:
        pd.DataFrame({1: [0, 5], 2: [7, 0]}, index=[1, 2]).to_excel(book, sheet_name="Demands")
        pd.DataFrame({"from": [1, 2], "to": [2, 1], "capacity": [10, 20]}).to_excel(
            book, sheet_name="Links", index=False
        )
        pd.DataFrame({"name": [1, 2], "lon": [0, 0], "lat": [0, 9]}).to_excel(book, sheet_name="nodes", index=False)
    problem = read_problem(path)
    assert flows(problem) == [("1 -> 2", 7), ("2 -> 1", 5)]
    assert problem.links.propagation_ms == pytest.approx([5, 5], rel=1e-3)


def test_a_native_file_names_tables_beside_it(write, clean):
    write("net/links.csv", LINKS)
    write("net/matrix.csv", MATRIX)
    assert flows(read_problem(write("net/p.yaml", "links: links.csv\ndemands: {source: matrix.csv}\n"))) == flows(clean)


def test_cables_listed_once_need_the_setting(write):
    links, demands = write("links.csv", "a,b,10\nb,c,20\n"), [{"source": "c", "target": "a", "rate_mbps": 1}]
    with pytest.raises(InputError, match=r"problem\.both_ways=true"):
        read_problem(links, demands=demands)
    assert read_problem(links, demands=demands, both_ways=True).links.source.tolist() == [0, 1, 1, 2]
    assert read_problem(links, demands=demands, both_ways=False).links.source.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("links", "demands", "message"),
    [
        (LINKS.replace("2500.5", "fast"), DEMANDS, "links.csv:3: .*not a number"),
        (LINKS.replace("2500.5", ""), DEMANDS, "links.csv:3: capacity_mbps is missing"),
        (LINKS.replace(",40", ",0"), DEMANDS, "links.csv:4: capacity_mbps: .*greater than 0"),
        (LINKS.replace("capacity_mbps", "capacity (MB/s)"), DEMANDS, "in bytes"),
        (LINKS.replace("source", "site"), DEMANDS, "no column 'source'"),
        (LINKS.replace("propagation_ms", "speed_mbps").replace("capacity", "bw"), DEMANDS, "could both be"),
        (LINKS, DEMANDS.replace("007,NA", "007,Bern"), "demands.csv:3: target: unknown node 'Bern'"),
        (LINKS, DEMANDS.replace("max_delay_ms", "max_dlay_ms"), "did you mean 'max_delay_ms'"),
        (LINKS, DEMANDS.replace("max_delay_ms", "delay (frames)"), "did you mean 'max_delay_ms'"),
        (LINKS, MATRIX.replace("0,3,0", "0,-3,0"), "demands.csv:4: rate_mbps"),
    ],
)
def test_mistakes_name_their_line_or_column(write, links, demands, message):
    with pytest.raises(InputError, match=message):
        read_problem(write("links.csv", links), demands=write("demands.csv", demands))


@pytest.mark.parametrize("table", [MATRIX.replace("0,3,0", "0,#REF!,0"), DEMANDS.replace("EF,4", "EF,#N/A")])
def test_a_failed_formula_drops_neither_a_demand_nor_a_bound(write, table):
    with pytest.raises(InputError, match=r"demands\.csv:[24]: .* is the spreadsheet error #"):
        read_problem(write("links.csv", LINKS), demands=write("demands.csv", table))


UNITS_BELOW = "source,target,capacity,latency\n,,Gbit/s,us\na,b,10,200\nb,a,2.5,40\n"


def test_units_in_a_row_below_the_header(write):
    links = read_problem(write("links.csv", UNITS_BELOW), demands=[]).links
    assert (links.capacity_mbps.tolist(), links.propagation_ms.tolist()) == ([10_000, 2500], [0.2, 0.04])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (UNITS_BELOW.replace("Gbit/s", "GB/s"), "in bytes"),
        (UNITS_BELOW.replace("Gbit/s", "lanes"), "the unit 'lanes' under 'capacity' is unknown"),
        (UNITS_BELOW.replace("capacity", "capacity_mbps"), "not the header's"),
        ("source,target,capacity\ncore,edge,\n1,2,100\n2,3,40\n3,core,40\n", "'core' holds units or data"),
    ],
)
def test_a_doubtful_row_of_units_is_refused(write, table, cause):
    with pytest.raises(InputError, match=cause):
        read_problem(write("links.csv", table), demands=[], capacity_mbps=1)


def test_a_matrix_with_its_unit_in_the_corner(write):
    problem = read_problem(write("links.csv", LINKS), demands=write("demands.csv", "Bit rate (Gbit/s)" + MATRIX))
    assert flows(problem) == [("Zürich -> 007", 12_500), ("007 -> NA", 3000)]
