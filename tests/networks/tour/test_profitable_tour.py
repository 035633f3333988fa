import itertools
import json

import numpy as np
import pytest

import optnet
from optnet.testing import check_node
from tests.networks.tour.exact import distances, optimum, random_problem

LINE = """\
capacity: 0.3
cost_per_distance: 2
depot: {x: 0, y: 0}
customers:
  - {name: near, x: 1, y: 0, profit: 3, weight: 0.1}
  - {name: 007, x: 2, y: 0, profit: 9, weight: 0.2}
  - {name: heavy, x: 1, y: 0, profit: 99, weight: 0.4}
  - {name: far, x: 50, y: 0, profit: 9}
"""


def solve(problem, **changes):
    return optnet.run("profitable-tour", problem=problem, seed=0, jobs=1, **changes)


def profit_of(problem, places):
    legs = distances(problem)
    revenue = sum(problem["customers"][place - 1]["profit"] for place in places)
    return revenue - sum(legs[leg] for leg in itertools.pairwise([0, *places, 0]))


def fits(problem, places):
    return sum(problem["customers"][place - 1]["weight"] for place in places) <= problem["capacity"]


@pytest.mark.parametrize("asymmetric", [False, True])
def test_equals_trying_every_tour(asymmetric):
    problem = random_problem(7, 1, asymmetric)
    tours = (tour for size in range(1, 8) for tour in itertools.permutations(range(1, 8), size))
    best = max(profit_of(problem, tour) for tour in tours if fits(problem, tour))
    assert solve(problem).profit == pytest.approx(best) == optimum(problem)


@pytest.mark.parametrize("seed", range(100, 108))
def test_finds_the_optimum_and_accounts_for_it(seed):
    problem = random_problem(9 + seed % 4, seed, asymmetric=seed % 3 == 0)
    result = solve(problem)
    places = list(map(int, result.tour))
    assert len(set(places)) == len(places)
    assert fits(problem, places)
    assert result.profit == pytest.approx(profit_of(problem, places)) == optimum(problem)
    assert sum(row[2] for row in result.tables()["tour"].rows) == pytest.approx(result.distance)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reads_a_file(tmp_path, encoding):
    (tmp_path / "line.yaml").write_text(LINE, encoding=encoding, newline="\r\n")
    result = solve(tmp_path / "line.yaml")
    assert (set(result.tour), result.profit, result.distance) == ({"near", "007"}, 4, 4)


@pytest.mark.parametrize("change", [{"capacity": 0}, {"cost_per_distance": 1e6}])
def test_stays_at_the_depot_when_nothing_pays(change):
    result = solve(random_problem(20, 0) | change)
    assert (result.tour, result.profit, result.distance) == ((), 0, 0)


def test_one_customer_with_distances_alone():
    result = check_node("profitable-tour", problem={"customers": [{"profit": 9}], "distances": [[0, 1], [3, 0]]})
    assert (result.tour, result.profit) == (("1",), 5)


def test_other_solvers_fit_the_same_ports():
    problem = random_problem(8, 2)
    assert solve(problem, knapsack="Exhaustive", salesman="Stepwise").profit == pytest.approx(optimum(problem))


def test_the_example_passes_the_node_check():
    result = check_node("profitable-tour", **{"orchestrator.patience": 2})
    assert result.weight <= 140
    assert result.profit > 330
    assert np.all(np.diff(result.profits_by_round) >= 0)
    assert {"tour", "profit"} <= json.loads(json.dumps(result.to_json())).keys()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("profit: 3", "profits: 3", r"line.yaml:5: .*did you mean 'profit'"),
        ("weight: 0.4", "weight: -1", r"line.yaml:7: .*weight"),
        ("profit: 99", "profit: .nan", r"line.yaml:7: .*profit"),
        ("name: far", "name: near", r"line.yaml:8: 2 places are called 'near'"),
        ("x: 50, ", "", r"line.yaml:8: 'far' needs x and y"),
        ("capacity: 0.3", "distances: [[0, 1], [1, 0]]", r"line.yaml:1: distances must be 5 rows of 5"),
        (LINE, "x,y", "expected a tour problem"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, message):
    (tmp_path / "line.yaml").write_text(LINE.replace(old, new))
    with pytest.raises(optnet.InputError, match=message):
        solve(str(tmp_path / "line.yaml"))
