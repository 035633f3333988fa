import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet.testing import check_node
from optnet_networks.tour.polishing import map_of, ring_of, stops_of
from optnet_networks.tour.problem import TourProblem
from optnet_networks.tour.rebuilding import OFF, anneal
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
    problem = random_problem(11 + seed % 4, seed, asymmetric=seed % 3 != 0)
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


def test_closed_roads_and_a_customer_that_must_be_served_do_not_blur_the_rest():
    problem = random_problem(10, 3, asymmetric=True)
    closed = np.random.default_rng(0).random((11, 11)) < 0.3
    problem["distances"] = np.where(closed, 1e30, problem["distances"]).tolist()
    problem["customers"][4]["profit"] = 1e7
    assert solve(problem).profit == pytest.approx(optimum(problem), abs=1e-6)


def test_free_travel_is_a_knapsack_problem():
    problem = random_problem(12, 4)
    assert solve(problem | {"cost_per_distance": 0}).profit == pytest.approx(
        optimum(problem | {"distances": np.zeros((13, 13))})
    )


def test_a_far_cluster_that_pays_only_as_a_whole_is_visited_in_its_best_order():
    angles = np.random.default_rng(0).permutation(80) * 2 * np.pi / 80
    ring = [{"x": 300 + 10 * np.cos(angle), "y": 10 * np.sin(angle), "profit": 10} for angle in angles]
    result = solve({"depot": {"x": 0, "y": 0}, "customers": ring})
    assert len(result.tour) == 80 and result.distance == pytest.approx(2 * 290 + 20 * np.pi, abs=1)


def test_other_solvers_fit_the_same_ports():
    problem = random_problem(8, 2)
    alone = {"orchestrator.polishing_moves": 0, "orchestrator.patience": 16}
    assert solve(problem, knapsack="Exhaustive", salesman="Stepwise", **alone).profit == pytest.approx(optimum(problem))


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


@given(st.integers(1, 25), st.integers(0, 1000), st.booleans())
def test_annealing_keeps_its_accounts(customers, seed, asymmetric):
    problem = random_problem(customers, seed, asymmetric)
    world = map_of(TourProblem.model_validate(problem))
    ring, trial, best = (ring_of(world, np.empty(0, np.int64)) for _ in range(3))
    anneal(world, ring, trial, best, np.full(300, 20.0), world.usual_price, np.random.default_rng(seed))
    for each in ring, best:
        places = np.array([0, *stops_of(each), 0])
        assert len(places) - 1 == (each.links[0] != OFF).sum()
        profit = world.profits[places].sum() - world.costs[places[:-1], places[1:]].sum()
        assert each.totals == pytest.approx([profit, world.weights[places].sum() - world.capacity], abs=1e-9)
    assert fits(problem, stops_of(best))
