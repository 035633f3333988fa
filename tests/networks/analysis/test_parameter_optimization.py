from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import optnet
from optnet.testing import check_node
from optnet_networks.analysis import Constraint, Goal, Input, Outcomes, Trials
from optnet_networks.analysis.region import Region


def network(function, seen=None):
    def evaluate(trials: Trials) -> Outcomes:
        """The function under test."""
        if seen is not None:
            seen.append(trials)
        return Outcomes(values=np.column_stack(function(*trials.values.T)))

    return optnet.load("parameter-optimization").connect(evaluate=evaluate)


def solve(function, inputs, goals, outputs=("y",), seen=None, **more):
    request = {"inputs": inputs, "outputs": outputs, "goals": goals, "budget": {"evaluations": 2000}} | more
    return optnet.run(network(function, seen), seed=1, jobs=1, **request)


def reals(names, low=0, high=1):
    return [Input(name=name, low=low, high=high) for name in names]


def test_keeps_the_contracts():
    request = {"inputs": reals("ab"), "outputs": ["y"], "goals": {"y": 1}, "budget": {"evaluations": 300}}
    assert check_node(network(lambda a, b: [a + b]), **request, polish=True).status == "reached"


def test_least_input_for_a_value_matches_the_closed_form():
    result = solve(lambda a, b: [a * (1 + b * (2 - b))], reals("ab", 0, 2), {"y": 1, "a": "min"}, polish=True)
    assert result.best.inputs == pytest.approx({"a": 0.5, "b": 1}, abs=2e-3)
    assert result.best.outputs["y"] == pytest.approx(1, abs=1e-5)


def test_a_mixture_matches_linear_programming_and_every_trial_obeys():
    seen = []
    result = solve(
        lambda a, b, c, d: [3 * a + b + 2 * c + 5 * d, 4 * a + b + 3 * c + 8 * d],
        reals("abcd", 0, 60),
        {"cost": "min", "strength": [350, None]},
        ("cost", "strength"),
        seen,
        constraints=["a + b + c + d = 100", "d <= 0.5*a"],
        subject="carried",
        polish=True,
    )
    exact = linprog([3, 1, 2, 5], [[-4, -1, -3, -8], [-0.5, 0, 0, 1]], [-350, 0], [[1] * 4], [100], (0, 60))
    assert result.best.outputs["cost"] == pytest.approx(exact.fun, rel=1e-5)
    assert result.best.outputs["strength"] >= 350
    values = np.vstack([trials.values for trials in seen])
    assert np.abs(values.sum(axis=1) - 100).max() < 1e-11
    assert (values[:, 3] <= 0.5 * values[:, 0] + 1e-12).all() and 0 <= values.min() <= values.max() <= 60
    assert {trials.subject for trials in seen} == {"carried"}
    assert result.evaluations == len(values)


@pytest.mark.parametrize("searcher", ["OSGA", "Exhaustive"])
def test_cheapest_feasible_choice_matches_brute_force(searcher):
    costs, gains = np.random.default_rng(0).integers(1, 30, (2, 8))
    bits = [Input(name=f"b{j}", kind="integer") for j in range(8)]
    goals = {"cost": "min", "gain": [60, None]}
    result = solve(lambda *x: [costs @ x, gains @ x], bits, goals, ("cost", "gain"), **{"main.searcher": searcher})
    assert result.best.outputs["cost"] == min(costs @ x for x in product((0, 1), repeat=8) if gains @ x >= 60)


def test_each_kind_of_input_keeps_its_values():
    inputs = [
        Input(name="n", kind="integer", low=0.5, high=9.5),
        Input(name="c", kind="categorical", levels=("p", "q", "r")),
        Input(name="s", steps=(0.1, 0.25, 4)),
        Input(name="f", low=7, high=7),
    ]
    result = solve(lambda n, c, s, f: [(n - 3.2) ** 2 + (c != 1) + abs(s - 0.3) + f], inputs, {"y": "min"})
    assert result.best.inputs == {"n": 3, "c": "q", "s": 0.25, "f": 7}
    assert isinstance(result.best.inputs["n"], int)


def test_an_integer_equation_with_one_solution_is_solved():
    inputs = [Input(name=name, kind="integer", high=500) for name in "ab"]
    result = solve(lambda a, b: [a + b], inputs, {"y": "min"}, constraints=["97*a + 101*b = 4942"])
    assert result.best.inputs == {"a": 27, "b": 23}


def test_a_goal_out_of_reach_gives_the_nearest():
    result = solve(lambda a, b: [a + b], reals("ab"), {"y": 5}, polish=True, alternatives=2)
    assert (result.status, result.best.unmet, result.alternatives) == ("unreachable", ("y",), ())
    assert result.best.outputs["y"] == pytest.approx(2) and not result.acceptable()


def test_alternatives_meet_the_goal_and_lie_apart():
    result = solve(lambda a, b: [a + b], reals("ab"), {"y": 1}, polish=True, alternatives=2, separation=0.25)
    points = np.array([each.values for each in (result.best, *result.alternatives)])
    assert points.sum(axis=1) == pytest.approx([1, 1, 1], abs=1e-3)
    assert np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1).min() >= 0.25


def test_a_failed_trial_never_wins():
    result = solve(lambda a: [np.where(a > 0.5, np.nan, a)], reals("a"), {"y": "max"}, polish=True)
    assert result.best.outputs["y"] == pytest.approx(0.5, abs=0.01)


def test_conflicting_constraints_are_named():
    with pytest.raises(optnet.InputError, match=r"obey 'a \+ b >= 1.5' and 'a <= 0.2' \("):
        solve(lambda a, b: [a], reals("ab"), {"y": 1}, constraints=["a + b >= 1.5", "b >= 0.1", "a <= 0.2"])


@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(1, 3))
def test_repaired_points_obey_everything(seed, size, count):
    rng = np.random.default_rng(seed)
    whole, high = rng.random(size) < 0.4, rng.choice([3.0, 20.0, 1000.0], size)
    inside = np.where(whole, np.rint(rng.random(size) * high), rng.random(size) * high)
    weights = rng.integers(1, 4, (count, size)) * rng.choice([-1, 1], (count, size))
    least, most = weights @ inside - rng.choice([0, 2.0], count), weights @ inside
    names = "abcdefg"[:size]
    region = Region(
        [Input(name=n, kind="integer" if w else "real", high=h) for n, w, h in zip(names, whole, high, strict=True)],
        [
            Constraint(weights=dict(zip(names, row, strict=True)), low=low, high=top)
            for row, low, top in zip(weights, least, most, strict=True)
        ],
    )
    points, allowed = region.decode(region.encode(rng.random((20, size)) * high))
    points = np.vstack([points[allowed], region.anchor()])
    assert (points @ weights.T >= least - 1e-9).all() and (points @ weights.T <= most + 1e-9).all()
    assert (points >= 0).all() and (points <= high).all() and (points[:, whole] % 1 == 0).all()


@pytest.mark.parametrize(
    ("text", "weights", "low", "high"),
    [
        ("a + 2*b <= 10", {"a": 1, "b": 2}, None, 10),
        ("water <= 0.5 cement - 3", {"water": 1, "cement": -0.5}, None, -3),
        ("3 >= -a + 1 >= 1e-1", {"a": -1}, -0.9, 2),
        ("`a-b` + fly ash == 2", {"a-b": 1, "fly ash": 1}, 2, 2),
        ("a <= b * 0.5", {"a": 1, "b": -0.5}, None, 0),
        ("2nd + a + a>=1", {"2nd": 1, "a": 2}, 1, None),
    ],
)
def test_constraints_are_read_from_text(text, weights, low, high):
    assert Constraint.model_validate(text) == Constraint(weights=weights, low=low, high=high)


@pytest.mark.parametrize("text", ["a + b", "a * b <= 1", "a / b = 1", "a < 1", "a <=", "1 = 1", "a <= b <= 1", ""])
def test_what_is_no_linear_constraint_is_refused(text):
    with pytest.raises(ValueError, match="constraint"):
        Constraint.model_validate(text)


@pytest.mark.parametrize("given", ["most", [2, 1], [None, None], [1, 2, 3], True, float("nan")])
def test_what_is_no_goal_is_refused(given):
    with pytest.raises(ValueError, match=r"goal|range|finite"):
        Goal.model_validate(given)
