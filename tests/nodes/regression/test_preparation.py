import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet_nodes import OLS, RegressionProblem
from optnet_nodes.regression import splits
from optnet_nodes.regression.preparation import prepare


def table(rows=100, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return frame.assign(y=2 * frame.a - frame.b + rng.normal(0, 0.1, rows))


def prepared(frame, **request):
    return prepare(RegressionProblem(data=frame, target="y", split_seed=0, **request))


def fit(frame, **request):
    return optnet.run(OLS(), data=frame, **{"target": "y", "seed": 0, "jobs": 1} | request)


def test_nothing_is_learned_from_the_test_rows():
    frame = table().assign(kind=["p", "q"] * 50)
    frame.loc[::7, "a"] = np.nan
    changed = frame.copy()
    changed.loc[90:, ["a", "b", "y"]] = 1e6
    changed.loc[90:, "kind"] = "r"
    first, second = (fit(one, test_rows=(80, 99)).holdout.predicted[:10] for one in (frame, changed))
    np.testing.assert_allclose(first, second, rtol=1e-12)


def test_the_error_is_that_of_held_out_rows_and_the_model_is_refitted():
    frame = table()
    result = fit(frame)
    x, held = np.c_[np.ones(100), frame[["a", "b", "c"]]], np.isin(np.arange(100), result.holdout.rows)
    y = frame.y.to_numpy()
    assert held.sum() == result.test_rows == 20
    assert result.test_mae == pytest.approx(np.abs(x[held] @ np.linalg.lstsq(x[~held], y[~held])[0] - y[held]).mean())
    assert result.baselines["mean"] == pytest.approx(np.abs(y[held] - y[~held].mean()).mean())
    np.testing.assert_allclose(result.model.predict(frame), x @ np.linalg.lstsq(x, y)[0])


def test_repeated_rows_stay_on_one_side_whatever_their_identifiers():
    frame = pd.concat([table(40)] * 3, ignore_index=True).assign(id=range(120))
    frame.loc[frame.a > 1, "b"] = np.nan
    training, (_, test), *_ = prepared(frame)
    assert not set(training.rows % 40) & set(test % 40)
    for kept, held in [*training.folds(), training.holdout()]:
        assert not set(training.rows[kept] % 40) & set(training.rows[held] % 40)


def test_groups_stay_on_one_side_in_nested_problems_too():
    frame = table().assign(site=[f"s{row % 10}" for row in range(100)])
    training, (_, test), *_ = prepared(frame, group="site")
    assert "site" not in training.features
    assert len(test) == 20
    assert not set(training.rows % 10) & set(test % 10)
    for kept, held in prepare(training.only(["a"]).problem()).training.folds():
        assert not set(training.rows[kept] % 10) & set(training.rows[held] % 10)


def test_in_time_order_every_split_looks_forward():
    days = np.random.default_rng(0).permutation(100) // 2
    training, (_, test), *_ = prepared(table().assign(day=days), time="day")
    assert days[training.rows].max() < days[test].min() == 40
    for kept, held in prepare(training.problem()).training.folds():
        assert days[training.rows[kept]].max() < days[training.rows[held]].min()
    assert list(prepared(table(), ordered=True).test[1]) == list(range(80, 100))


def test_a_given_test_table_is_never_learned_from():
    frame, other = table(), table(30, seed=1)[["y", "c", "b", "a"]]
    result = fit(frame, test_data=other)
    assert result.test_mae == pytest.approx(np.abs(fit(frame, test_fraction=0).model.predict(other) - other.y).mean())
    np.testing.assert_allclose(result.model.predict(other), result.holdout.predicted[:, 0])


def test_what_is_set_aside_is_named():
    frame = table().assign(one=1.0, customerId=range(100), name=[f"n{row}" for row in range(100)], acid=range(100))
    frame.loc[:4, "y"] = np.nan
    result = fit(frame)
    assert result.features == ("a", "b", "c", "acid")
    assert all(part in " ".join(result.notes) for part in ["'one'", "'customerId' and 'name'", "5 of 100 rows"])
    assert "customerId" in fit(frame, include="customerId").features


def test_levels_gaps_and_column_order_at_prediction():
    frame = pd.DataFrame({"kind": ["p", "q", "r", None] * 10, "a": np.repeat(np.arange(10.0), 4)})
    frame["y"] = frame.a + np.tile([0, 10, 20, 50], 10)
    model = fit(frame, test_fraction=0).model
    new = pd.DataFrame({"extra": 0, "A ": [1, 1, 1, np.nan], "kind": ["Q", None, "never seen", "p"]})
    np.testing.assert_allclose(model.predict(new), [11, 51, 21, 4.5])
    with pytest.raises(optnet.InputError, match="'kind'"):
        model.predict(new.drop(columns="kind"))


def test_levels_that_look_like_numbers_in_a_file(tmp_path):
    frame = pd.DataFrame({"code": ["01", "2", "x"] * 10, "y": np.tile([1.0, 5, 9], 10) + np.repeat([-1, 1], 15)})
    (tmp_path / "new.csv").write_text("code,other\n2,0\n01,0\n")
    grid = fit(frame, test_fraction=0).model.predictions(tmp_path / "new.csv")
    assert list(grid.header) == ["y"]
    np.testing.assert_allclose(grid.rows, [[5], [1]])


def test_several_targets():
    frame = table().assign(z=lambda frame: 1000 * frame.c)
    result = fit(frame, target=["z", "y"])
    np.testing.assert_allclose(result.model.predict(frame)[:, 0], frame.z, atol=1e-8)
    assert result.target_maes["z"] < 1e-8 < result.target_maes["y"]


@pytest.mark.parametrize(
    ("frame", "request_", "message"),
    [
        (table(), {"target": "yy"}, "'yy'.*did you mean 'y'"),
        (table().assign(y=3.0), {}, "'y' is constant"),
        (table().assign(y=["u", "v"] * 50), {}, "'y' holds text"),
        (table(3), {}, "too few rows to learn 'y'"),
        (table(1), {}, "too few rows to learn 'y'"),
        (table()[["y"]], {}, "no column is left"),
        (table().assign(g=1), {"group": "g"}, "groups in 'g'"),
        (table().assign(t=["u", "v"] * 50), {"increasing": "t"}, "'t' holds text"),
        (table().assign(t=["u", "v"] * 50), {"time": "t"}, "time column 't'"),
        (table(), {"increasing": "a", "decreasing": "a"}, "both increasing and decreasing"),
        (table(), {"increasing": "d"}, "unknown column 'd'"),
        (table(), {"include": "a", "exclude": "a"}, "both include and exclude"),
        (table(), {"include": "y"}, "is a target"),
        (table(), {"max_features": 2}, "max_features is 2"),
        (table(), {"test_rows": (90, 100)}, "from 0 to 99"),
    ],
)
def test_bad_problems_are_explained(frame, request_, message):
    with pytest.raises(optnet.InputError, match=message):
        fit(frame, **request_)


@pytest.mark.parametrize("name", ["a", "y"])
def test_an_infinite_value_names_its_column(name):
    frame = table()
    frame.loc[3, name] = np.inf
    with pytest.raises(optnet.InputError, match=f"'{name}'.*infinite"):
        fit(frame)


@given(st.lists(st.tuples(*[st.sampled_from([0.0, -0.0, 1.0, 2.0, np.nan])] * 2, st.integers(0, 2)), min_size=1))
def test_repeats_are_exactly_the_equal_rows(rows):
    values = np.array(rows)
    labels = splits._equal(values, np.arange(len(values)), np.arange(3))
    filled = np.nan_to_num(values, nan=9)
    assert ((labels[:, None] == labels) == (filled[:, None] == filled).all(axis=2)).all()


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=1))
def test_joined_labels_are_connected_components(pairs):
    from scipy.sparse.csgraph import connected_components

    first, second = np.array(pairs).T
    expected = connected_components((first[:, None] == first) | (second[:, None] == second))[1]
    assert list(splits.numbered(splits.joined(first, second), None)) == list(expected)


@pytest.mark.parametrize("cuts", [[0.5], [1.8], [-0.5, 0.5, 1.5, 2]])
def test_rows_that_are_equal_by_chance_are_no_repeats(cuts):
    rng = np.random.default_rng(0)
    survey = pd.DataFrame(rng.integers(0, 2, (6000, 4)), columns=list("abcd"))
    survey["y"] = np.digitize(survey.a + 0.4 * survey.b + rng.normal(0, 0.7, 6000), cuts)
    result = optnet.run("feature-selection", data=survey[:3000], target="y", seed=0)
    assert result.features == ("a", "b")
    assert result.test_mae == pytest.approx((result.model.predict(survey) - survey.y)[3000:].abs().mean(), rel=0.15)


@given(st.lists(st.integers(-2, 40), min_size=1))
def test_ranks_of_whole_numbers_are_those_of_sorting(units):
    assert splits.ranks_of(np.array(units)).tolist() == [sorted(set(units)).index(unit) for unit in units]
