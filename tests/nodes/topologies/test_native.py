import gzip
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet import InputError
from optnet_nodes.routing import ECMP
from optnet_nodes.topologies import default_problem, read_problem

YAML = """\
packet_bytes: 500
traffic: {model: on-off, on_ms: 2, off_ms: 8}
classes: {EF: {max_delay_ms: 4}, af1: {max_delay_ms: 20, max_hops: 3}}
links:
  - {source: NO, target: on, capacity_mbps: 100, propagation_ms: 0.5}
  - {source: on, target: 007, capacity_mbps: 1e3, length_km: 300}
  - {source: 007, target: 1.10, capacity_mbps: 10}
demands:
  - {source: NO, target: 007, rate_mbps: 12, max_delay_ms: 3}
  - {source: NO, target: 1.10, rate_mbps: 1}
  - {source: no, target: on, rate_mbps: 0, class: AF1}
  - {source: on, target: on, rate_mbps: 2, class: af2, max_paths: 1}
"""
SMALL = {
    "links": [{"source": "a", "target": "b", "capacity_mbps": 10}, {"source": "b", "target": "c", "capacity_mbps": 10}],
    "demands": [{"source": "a", "target": "b", "rate_mbps": 1}, {"source": "a", "target": "c", "rate_mbps": 2}],
}


def test_yaml_keeps_names_positions_and_the_order_of_limits(write):
    problem = read_problem(write("net.yaml", YAML))
    assert (problem.name, problem.nodes) == ("net", ("NO", "on", "007", "1.10"))
    assert (problem.packet_bytes, problem.traffic.model, problem.traffic.off_ms) == (500, "on-off", 8)
    assert problem.links.capacity_mbps.tolist() == [100, 1000, 10]
    assert problem.links.propagation_ms.tolist() == [0.5, 1.5, 0]
    demands = problem.demands
    assert (demands.source.tolist(), demands.target.tolist()) == ([0, 0, 0, 1], [2, 3, 1, 1])
    assert demands.service_class.tolist() == [0, 0, 1, 2]
    assert demands.max_delay_ms.tolist() == [3, 4, 20, math.inf]
    assert (demands.max_hops.tolist(), demands.max_paths.tolist()) == ([0, 0, 3, 0], [0, 0, 0, 1])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_endings_do_not_matter(write, encoding):
    text = YAML.replace("007", "Zürich")
    assert read_problem(write("net.yaml", text.replace("\n", "\r\n"), encoding)) == read_problem(
        write("net.yaml", text)
    )


@given(st.lists(st.text("aZ09é .:#-", min_size=1).map(str.strip).filter(bool), min_size=2, max_size=5, unique=True))
def test_a_mapping_json_and_gzip_agree(tmp_path_factory, names):
    links = [{"source": a, "target": b, "capacity_mbps": 1.5} for a in names for b in names if a != b]
    mapping = {"name": "x", "links": links, "demands": [{"source": names[-1], "target": names[0], "rate_mbps": 1}]}
    path = tmp_path_factory.mktemp("json") / "x.json.gz"
    path.write_bytes(gzip.compress(json.dumps(mapping).encode()))
    assert read_problem(path) == read_problem(mapping)
    assert read_problem(path).nodes == tuple(names)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("capacity_mbps: 10}", "capacity_mbps: -10}", r":7: links.2.capacity_mbps: .*greater than 0"),
        ("capacity_mbps: 10}", "capacity_mbps: true}", r":7: .*expected a number"),
        ("capacity_mbps: 10}", "capacity: 10}", r":7: .*did you mean 'capacity_mbps'"),
        (", capacity_mbps: 10}", "}", r":7: .*problem.capacity_mbps=1000"),
        ("rate_mbps: 1}", "rate_mbps: .nan}", r":10: .*finite"),
        ("target: 007, rate", "target: 07, rate", r":9: .*unknown node '07'; did you mean '007'"),
        ("source: 007", "source: true", r":7: .*in quotes"),
        ("class: AF1", "class: AF3", r":11: .*unknown class 'AF3'"),
        ("packet_bytes", "packet_byte", r":1: .*did you mean 'packet_bytes'"),
        ("on-off", "bursty", r":2: .*poisson"),
        ("length_km: 300", "igp_weight: 3", r":5: .*igp_weight is missing"),
    ],
)
def test_a_mistake_in_yaml_gets_its_line(write, old, new, message):
    with pytest.raises(InputError, match=f"net.yaml{message}"):
        read_problem(write("net.yaml", YAML.replace(old, new)))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"rate_mbps": 2', '"rate_mbps": -2', "greater than or equal to 0"),
        ('"rate_mbps": 2', '"rate_mbps": 2 2', "not valid JSON"),
        ('"rate_mbps": 2', '"rate_mbps": 2, "rate_mbps": 3', "repeated"),
    ],
)
def test_a_mistake_in_json_gets_its_line(write, old, new, cause):
    text = json.dumps(SMALL, indent=2)
    line = text[: text.index(old)].count("\n") + 1
    with pytest.raises(InputError, match=f"net.json:{line}: .*{cause}"):
        read_problem(write("net.json", text.replace(old, new)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("[1, 2]", "a problem is a mapping"),
        ("{}", "no links"),
        ("[" * 1100, "nest|not valid JSON"),
    ],
)
def test_a_file_that_is_no_problem_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_problem(write("net.json", text))


@pytest.mark.parametrize("source", [{}, {"demands": SMALL["demands"]}, {"links": SMALL["links"]}, 3, "absent.yaml"])
def test_an_incomplete_source_never_becomes_the_embedded_problem(source):
    with pytest.raises(InputError):
        read_problem(source)


def test_settings_win_over_a_file_and_a_file_over_its_source(write):
    write("base/net.yaml", YAML)
    scenario = write("cases/busy.yaml", "source: ../base/net.yaml\nscale: 2\nclasses: {AF1: {max_delay_ms: 9}}\n")
    demands = read_problem(scenario, classes={"EF": {"max_delay_ms": 5}}).demands
    assert demands.rate_mbps.tolist() == [24, 2, 0, 4]
    assert demands.max_delay_ms.tolist() == [3, 5, 9, math.inf]
    assert demands.max_hops[2] == 3


def test_a_mistake_is_blamed_on_the_layer_that_holds_it(write):
    path = write("net.yaml", YAML)
    with pytest.raises(InputError, match=r"^scale"):
        read_problem(path, scale=-1)
    write("net.yaml", YAML.replace("max_hops: 3", "max_hops: 0"))
    with pytest.raises(InputError, match=r"net.yaml:3: "):
        read_problem(write("top.yaml", "source: net.yaml\nclasses: {EF: {max_hops: 2}}\n"))


def test_a_file_that_names_itself_is_refused(write):
    with pytest.raises(InputError, match=r"loop.yaml:1: .*name itself"):
        read_problem(write("loop.yaml", "source: loop.yaml\n"))


@pytest.mark.parametrize("traffic", ["On/Off", {"on_ms": 5}, {"model": "onoff"}])
def test_on_off_traffic_as_people_write_it(traffic):
    assert read_problem(SMALL, traffic=traffic).traffic.model == "on-off"


def test_numpy_numbers_and_bare_names_are_nodes():
    one, two = np.arange(1, 3)
    problem = read_problem(links=[{"source": one, "target": two, "capacity_mbps": two}], nodes=[2, "x"], demands=[])
    assert problem.nodes == ("1", "2", "x")


def test_dotted_names_reach_the_settings():
    result = optnet.run(ECMP(), **{"problem.scale": 0.5, "problem.classes.EF.max_delay_ms": 7})
    embedded = default_problem()
    assert np.allclose(result.problem.demands.rate_mbps, embedded.demands.rate_mbps / 2)
    assert set(result.problem.demands.max_delay_ms) == {7, *embedded.demands.max_delay_ms[1:3]}


def test_the_embedded_problem_has_three_classes_of_bounded_bursty_traffic():
    problem = default_problem()
    assert (len(problem.nodes), len(problem.links.source), problem.traffic.model) == (12, 36, "on-off")
    assert np.bincount(problem.demands.service_class).tolist() == [22, 22, 22]
    assert np.isfinite(problem.demands.max_delay_ms).all()


@pytest.mark.parametrize(
    "change", [{"target": [1, 3]}, {"target": [1, -1]}, {"target": [1]}, {"capacity_mbps": [1, np.nan]}]
)
def test_arrays_built_by_hand_are_checked(change):
    problem = read_problem(SMALL)
    with pytest.raises(InputError, match="must"):
        read_problem(problem.replace(links=problem.links.replace(**change)))
