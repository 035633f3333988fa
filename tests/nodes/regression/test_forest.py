import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import BaggingRegressor
from sklearn.tree import DecisionTreeRegressor

import optnet
from optnet.testing import check_node
from optnet_nodes import ForestRequest, RandomForest, RegressionProblem
from optnet_nodes.regression.preparation import prepare


def friedman(rows, seed=0):
    x, y = make_friedman1(rows, 6, noise=1, random_state=seed)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def training_of(frame, **request):
    return prepare(RegressionProblem(data=frame, **{"target": "y", "test_fraction": 0, "split_seed": 0} | request))[0]


def whole_tree(frame, **settings):
    node = RandomForest(**{"row_ratio": 1, "feature_ratio": 1, "trees": 1} | settings)
    return optnet.run(node, data=frame, target=[name for name in "yz" if name in frame], test_fraction=0, seed=0).model


@pytest.mark.parametrize("seed", range(12))
def test_a_tree_on_all_rows_and_columns_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    frame, leaf_rows = friedman(rng.integers(30, 400), seed), int(rng.integers(1, 12))
    frame = frame.assign(x1=frame.x1.round(1), x4=frame.x4 > 0.8, x5=1.0, z=1e6 + frame.x2 * frame.y)
    frame["x3"] = np.array(list("pqrs"))[frame.x3.rank().astype(int) * 4 // (len(frame) + 1)]
    frame = frame.drop(columns=["x0", "x1", "x2"] if seed % 3 == 0 else [])
    x = pd.get_dummies(frame.drop(columns=["y", "z"]))
    predicted = whole_tree(frame, leaf_rows=leaf_rows).predict(frame)
    for own, y in zip(predicted.T, (frame.y, frame.z), strict=True):
        peer = DecisionTreeRegressor(min_samples_leaf=leaf_rows).fit(x, y - y.mean())
        np.testing.assert_allclose(own - y.mean(), peer.predict(x), atol=1e-7)


def test_thresholds_lie_halfway():
    model = whole_tree(pd.DataFrame({"a": [0.0, 1, 2, 10, 11], "y": [0.0, 0, 0, 1, 1]}))
    assert model.predict({"a": [5.99, 6.01]}).tolist() == [0, 1]
    assert len(model.values) == 3


def test_a_pure_interaction_is_found_though_no_first_split_gains():
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0.0, 1, 1, 0]})
    assert whole_tree(frame).predict(frame).tolist() == [0, 1, 1, 0]


def test_r_is_drawn_without_replacement_and_m_applies_per_split():
    frame = friedman(200)
    model = whole_tree(frame, row_ratio=0.3, feature_ratio=1 / 6, trees=300)
    for tree in np.split(np.arange(len(model.values)), model.roots[1:, 0]):
        is_leaf = model.right[tree] == tree
        assert len(set(model.values[tree[is_leaf]]) & set(frame.y)) == is_leaf.sum() == 60
        assert len(set(model.columns[tree[~is_leaf]])) > 1
    assert np.bincount(model.columns[model.roots[:, 0]]) == pytest.approx([50] * 6, abs=22)


@pytest.mark.parametrize("increasing", [[], ["x0", "x3"]])
def test_a_forest_is_as_good_as_bagged_trees_of_scikit_learn(increasing):
    frame, fresh = friedman(300), friedman(2000, seed=1)
    tree = DecisionTreeRegressor(max_features=3, monotonic_cst=frame.columns[:-1].isin(increasing).astype(int))
    peer = BaggingRegressor(tree, 100, max_samples=0.7, bootstrap=False, random_state=0)
    peer_error = (peer.fit(frame.drop(columns="y"), frame.y).predict(fresh.drop(columns="y")) - fresh.y).abs().mean()
    result = optnet.run(RandomForest(), data=frame, target="y", test_data=fresh, increasing=increasing, seed=0)
    assert result.test_mae < 1.03 * peer_error


@pytest.mark.parametrize("row_ratio", [0.3, 0.9])
def test_a_few_trees_foretell_the_error_of_many(row_ratio):
    frame, fresh, forest = friedman(600), friedman(3000, seed=1), RandomForest(row_ratio=row_ratio)
    trial = forest.trial(ForestRequest(training=training_of(frame)))
    result = optnet.run(forest, data=frame, target="y", test_data=fresh, seed=0)
    assert trial.estimated_error == pytest.approx(result.test_mae, rel=0.1)
    assert result.estimated_error == pytest.approx(result.test_mae, rel=0.1)


@pytest.mark.parametrize("request_", [{}, {"estimate": "cross-validation"}])
def test_repeated_rows_do_not_flatter_the_estimate(request_):
    noise = friedman(60).assign(y=np.random.default_rng(0).normal(size=60))
    result = optnet.run(RandomForest(trees=20), data=pd.concat([noise] * 4), target="y", seed=0, **request_)
    assert result.estimated_error > 0.6


def test_a_skewed_column_keeps_its_small_values_apart():
    frame = pd.DataFrame({"a": np.geomspace(1e-3, 1e9, 200), "y": np.arange(200.0)})
    result = optnet.run(RandomForest(trees=10), data=frame, target="y", seed=0)
    assert result.test_mae < 3


def test_directions_are_kept():
    frame = friedman(200).assign(x3=lambda frame: frame.x3.round())
    model = check_node(RandomForest(trees=10), data=frame, target="y", increasing="x2", decreasing="x3").model
    for name, sign in ("x2", 1), ("x3", -1):
        curves = np.array([model.predict(frame.assign(**{name: value})) for value in np.linspace(-1, 2, 15)])
        assert (sign * np.diff(curves, axis=0) >= -1e-12).all()


def test_damaged_nodes_are_refused():
    model = optnet.run(RandomForest(trees=2), data=friedman(30), target="y").model
    for field in "right", "columns", "roots":
        with pytest.raises(ValueError, match="damaged"):
            model.replace(**{field: model[field] + 1000})
