import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import optnet
from optnet.testing import check_node
from optnet_networks.analysis import AnalysisProblem, Evidence, Goal, SubsetProblem
from optnet_networks.analysis.study import set_up
from optnet_nodes.regression import RegressionProblem, RegressionResult


def lighter(**regressors):
    nodes = {"orchestrator": {"type": "ModelCreation"}, **regressors}
    connections = [f"orchestrator.regress -> {name}.fit" for name in regressors]
    creation = {"nodes": nodes, "connections": connections, "ports": {"create": "orchestrator.create"}}
    return optnet.load("optimization-analysis").replace({"creation": creation, "orchestrator.evaluations": 800})


@pytest.fixture(scope="module")
def analyse():
    network = lighter(smooth={"type": "GaussianProcess"}, steps={"type": "StepRules"})
    return lambda data, goals, **more: optnet.run(
        network, data=data, goals=goals, **{"seed": 1, "jobs": 1, "alternatives": 0} | more
    )


def smooth(x):
    return np.sin(3 * x["a"]) + x["b"] ** 2


def table(function=smooth, rows=100, noise=0.01, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.random((rows, 3)), columns=list("abc"))
    return frame.assign(y=function(frame) + noise * rng.normal(size=rows))


def test_the_library_network_reaches_a_value_and_explains_it(tmp_path):
    frame = table(rows=60)
    result = optnet.run("optimization-analysis", data=frame, goals={"y": 1.1}, seed=0, jobs=1, out=tmp_path / "run")
    assert result.status == "reached" and not result.warnings
    assert result.predicted["y"] == pytest.approx(1.1, abs=2e-3)
    assert result.model.predict(pd.DataFrame([result.inputs])) == pytest.approx([result.predicted["y"]])
    proposals = pd.DataFrame([result.inputs, *(each.inputs for each in result.alternatives)])
    assert len(proposals) > 2 and np.abs(smooth(proposals) - 1.1).max() < 0.03
    assert np.linalg.norm(proposals[["a", "b"]].diff().dropna(), axis=1).min() > 0.15
    distances = np.linalg.norm((frame[list("abc")] - proposals.iloc[0]) / frame[list("abc")].std(ddof=0), axis=1)
    assert [each.row for each in result.nearest_rows] == np.argsort(distances)[:5].tolist()
    assert result.nearest_rows[0].values == frame.iloc[distances.argmin()].to_dict()
    assert result.influence["y"]["c"] < 0.05 < result.influence["y"]["a"]
    ranked = {name for each in result.ranking for name in each.models}
    assert sorted([*ranked, *result.dropped]) == ["forest", "gaussian_process", "mlp", "quadratic", "steps"]
    assert (result.history[-1].models, result.history[-1].inputs) == (result.models, result.inputs)
    assert "among the measured rows" in (tmp_path / "run" / "report.html").read_text()
    assert json.loads((tmp_path / "run" / "result.json").read_text())["inputs"] == result.inputs


def test_keeps_the_contracts():
    network = lighter(smooth={"type": "GaussianProcess"}, steps={"type": "StepRules"})
    assert check_node(network, data=table(rows=30), goals={"y": "max"}, alternatives=0).status == "reached"


def test_a_stepped_output_chooses_the_model_with_steps(analyse):
    def stairs(x):
        return np.floor(3 * x["a"]) + 0.4 * np.floor(2 * x["b"])

    result = analyse(table(stairs, rows=150), {"y": 1.4})
    assert result.status == "reached" and "steps" in result.models and stairs(result.inputs) == 1.4


def test_subsets_are_judged_where_the_goals_lie():
    """Both models have the same error, but one has it among the low values and the other among the high."""
    measured = np.linspace(-1, 1, 400)[:, None]
    noise = np.random.default_rng(0).normal(size=(200, 1)) * 0.3
    errors = np.stack([np.vstack([noise, 0 * noise]), np.vstack([0 * noise, noise])], axis=2)
    rows = np.arange(400)
    evidence = Evidence(
        names=("good_high", "good_low"),
        targets=("y",),
        rows=rows,
        folds=rows % 5,
        measured=measured,
        predicted=measured[..., None] + errors,
    )
    for goal, best in (0.9, "good_high"), (-0.9, "good_low"):
        problem = SubsetProblem(evidence=evidence, goals={"y": Goal(low=goal, high=goal)}, known=np.empty((400, 0)))
        choice = check_node("model-subset-selection", problem)
        assert choice.singles[0].error == pytest.approx(choice.singles[1].error)
        assert choice.leaders[0].models == (best,)


def test_least_of_an_input_for_a_value(analyse):
    result = analyse(table(lambda x: x["a"] + x["b"], rows=150), {"y": 1.2, "a": "min"}, bounds={"b": [0, 0.7]})
    assert result.inputs["a"] == pytest.approx(0.5, abs=0.02) and result.inputs["b"] <= 0.7


def test_several_outputs_and_every_kind_of_input(analyse):
    rng = np.random.default_rng(0)
    frame = table(rows=150).assign(n=rng.integers(1, 30, 150), oven=rng.choice(["gas", "coal", "wood"], 150))
    frame = frame.assign(y=frame.pop("y") + (frame.oven == "wood"), z=frame.n / 10 + frame.c + (frame.oven != "gas"))
    frame.loc[3, "a"] = frame.loc[4, "oven"] = frame.loc[5, "z"] = None
    request = {"fixed": {"C": 0.5}, "bounds": {"oven": ["Wood", "coal"]}, "constraints": "a + b + 0.01*n = 1.1"}
    result = analyse(frame, {"y": "max", "z": [2.45, 2.55]}, **request, alternatives=1)
    assert (result.inputs["n"], result.inputs["oven"], result.inputs["c"]) == (10, "wood", 0.5)
    for each in (result, *result.alternatives):
        assert each.inputs["a"] + each.inputs["b"] + 0.01 * each.inputs["n"] == pytest.approx(1.1, abs=1e-13)


def test_an_output_without_a_goal_is_predicted(analyse):
    result = analyse(table().assign(z=lambda x: 100 * x.c), {"y": 1}, outputs=["z", "y"], fixed={"c": 0.3})
    assert result.predicted == pytest.approx({"z": 30, "y": 1}, rel=0.01)


def test_repeated_runs_do_not_tie_the_inputs_to_their_values():
    study = set_up(AnalysisProblem(data=pd.concat([table(rows=8)] * 5), goals={"y": 1}))
    assert not any(each.steps for each in study.inputs)


def test_a_total_that_every_row_keeps_is_kept(analyse):
    frame = pd.DataFrame(100 * np.random.default_rng(0).dirichlet([3, 3, 3], 80), columns=list("abc"))
    result = analyse(frame.assign(y=frame.a + 2 * frame.b + 3 * frame.c), {"y": "max"})
    assert sum(result.inputs.values()) == pytest.approx(100, abs=1e-10) and result.predicted["y"] > 240


def test_proposals_keep_to_a_correlation_unless_reach_is_raised(analyse):
    frame = table()
    frame["b"] = frame.a + 0.1 * (frame.b - 0.5)
    frame["y"] = frame.a - frame.b
    assert 0.04 < analyse(frame, {"y": "max"}).predicted["y"] < 0.1
    assert analyse(frame, {"y": "max"}, reach=np.inf, caution=0).predicted["y"] > 0.8


def test_proposals_stay_out_of_a_hole(analyse):
    frame = table(lambda x: (x["a"] - 0.5) ** 2 + (x["b"] - 0.5) ** 2, rows=300, noise=0)
    result = analyse(frame[frame.y > 0.35**2], {"y": "min"})
    assert np.hypot(result.inputs["a"] - 0.5, result.inputs["b"] - 0.5) > 0.2 and "edge" in result.advice[0]


def test_a_designed_experiment_is_interpolated(analyse):
    frame = pd.DataFrame([(a, b) for a in (1.5, 2.5, 3.5) for b in (20, 40, 60)] * 3, columns=["a", "b"])
    frame["y"] = -((frame.a - 2.9) ** 2) - (frame.b / 20 - 2) ** 2
    result = analyse(frame, {"y": "max"}, fixed={"b": 30}, caution=0)
    assert result.status == "reached" and 2.6 < result.inputs["a"] < 3.2


def test_a_value_fixed_far_from_the_data_is_no_answer(analyse):
    result = analyse(table(), {"y": 1}, fixed={"c": 5})
    assert result.status == "unreachable" and result.inputs["c"] == 5 and "reach=" in result.advice[-1]


def test_intervals_hold_new_measurements_and_follow_the_noise(analyse):
    def measure(frame, rng):
        return frame.a + 0.3 * frame.b**2 * rng.normal(size=len(frame))

    rng = np.random.default_rng(1)
    frame = table(rows=300).assign(y=lambda x: measure(x, rng))
    widths, held = [], []
    for b in 0.15, 0.5, 0.85:
        result = analyse(frame, {"y": 0.5}, fixed={"b": b}, **{"creation.smooth": "OLS"})
        repeats = measure(pd.DataFrame([result.inputs] * 2000), rng)
        widths.append(result.uncertainty["y"])
        held.append((np.abs(repeats - result.predicted["y"]) <= widths[-1]).mean())
    assert 0.83 < np.mean(held) < 0.99 and widths[2] > 3 * widths[0]


def test_an_interval_holds_the_noise_where_the_search_finds_the_models_surest(analyse):
    result = analyse(table(lambda x: 10 * x["a"], rows=400, noise=1), {"y": 5}, confidence=0.9)
    assert 1.5 < result.uncertainty["y"] < 2  # 1.645 is exact


def test_a_regressor_that_fails_is_left_out():
    def fit(problem: RegressionProblem) -> RegressionResult:
        raise RuntimeError("no luck")

    network = lighter(linear={"type": "OLS"}, broken=optnet.node(fit)())
    result = optnet.run(network, data=table(), goals={"y": 1}, alternatives=0, jobs=1)
    assert result.models == ("linear",) and "no luck" in result.warnings[0]


def test_a_goal_out_of_reach_exits_with_one_and_names_the_nearest(tmp_path):
    table(lambda x: x["a"] + x["b"]).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "light.yaml").write_text(lighter(linear={"type": "OLS"}).to_yaml())
    command = [sys.executable, "-m", "optnet", "run", "light.yaml", "data=rows.csv", "goals.y=9", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"], result["unmet"]) == (1, "unreachable", ["y"])
    assert 1.8 < result["predicted"]["y"] <= 2


def test_an_output_that_nothing_predicts_is_pointed_out(analyse):
    assert "hardly predict 'c'" in analyse(table(), {"y": 1, "c": [0.2, 0.8]}).advice[0]


def test_a_wild_output_is_set_aside():
    frame = table()
    frame.loc[7, "y"] = 6366
    assert 7 not in set_up(AnalysisProblem(data=frame, goals={"y": "max"})).source_rows
    assert 7 in set_up(AnalysisProblem(data=frame, goals={"y": "max"}, keep_wild=True)).source_rows


def test_a_wild_input_does_not_spoil_the_proposal(analyse):
    frame = table()
    frame.loc[7, "a"] = 9999
    assert smooth(analyse(frame, {"y": 1.1}).inputs) == pytest.approx(1.1, abs=0.05)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"goals": {"yy": 1}}, "did you mean 'y'"),
        ({"goals": {"y": 1, "Y": 2}}, "twice"),
        ({"goals": {"oven": "max"}}, "holds text"),
        ({"fixed": {"y": 1}}, "no goal names an output"),
        ({"goals": {"a": "min"}, "outputs": ["y"]}, "no goal names an output"),
        ({"fixed": {"a": "high"}}, "holds numbers"),
        ({"fixed": {"oven": "goal"}}, "did you mean 'coal'"),
        ({"fixed": {"a": 2}, "bounds": {"a": [0, 1]}}, "both at least 2 and at most 1"),
        ({"bounds": {"a": [1]}}, r"must be \[low, high\]"),
        ({"inputs": ["a"], "fixed": {"b": 1}}, "not listed in inputs"),
        ({"constraints": ["a + b = 3"]}, "no inputs within their bounds"),
        ({"constraints": ["a + oven = 1"]}, "categorical"),
        ({"kinds": {"oven": "real"}}, "holds text"),
    ],
)
def test_mistakes_are_named(analyse, request_, message):
    with pytest.raises(optnet.InputError, match=message):
        analyse(table().assign(oven=["gas", "coal"] * 50), **{"goals": {"y": 1}} | request_)


def test_published_tables_are_understood(real_data):
    path = real_data / "tables" / "Concrete_Data.csv"
    concrete = set_up(AnalysisProblem(data=path, goals={"strength": 50, "cement": "min"}, fixed={"age": 28}))
    assert len(concrete.inputs) == 8 and len(np.unique(concrete.units)) == 427
    energy = set_up(AnalysisProblem(data=real_data / "tables" / "ENB2012_data.csv", goals={"y1": 15, "y2": "min"}))
    assert [str(each) for each in energy.constraints] == ["- 0.5*x2 + 0.5*x3 + x4 = 0"]
    assert energy.inputs[4].steps == (3.5, 7)


def test_empty_cells_that_mean_none_are_a_choice(analyse):
    frame = table(rows=60).assign(coat=["zinc", None, "tin"] * 20)
    result = analyse(frame.assign(y=frame.a + 2.0 * frame.coat.isna()), {"y": 2.5})
    assert result.status == "reached" and result.inputs["coat"] == ""
    assert result.inputs["a"] == pytest.approx(0.5, abs=0.05)
