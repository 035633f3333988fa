import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1

import optnet
from optnet.testing import check_node
from optnet_nodes import ForestRequest, ForestSettings, RandomForest, RegressionProblem
from optnet_nodes.regression.preparation import prepare
from optnet_nodes.regression.trees import Grower


def friedman(rows, seed=0):
    x, y = make_friedman1(rows, 6, noise=1, random_state=seed)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def training_of(frame, **request):
    return prepare(RegressionProblem(data=frame, **{"target": "y", "test_fraction": 0, "split_seed": 0} | request))[0]


def test_the_arrays_predict_as_the_trees_do():
    frame = friedman(150).round(1).assign(z=lambda frame: 1e9 + frame.x1, kind=list("pqr") * 50)
    training = training_of(frame, target=["y", "z"])
    grower = Grower(training, ForestSettings(row_ratio=0.5, feature_ratio=0.5, trees=7))
    trees = grower.grow(7, np.random.default_rng(0))
    votes = np.mean([np.hstack([tree.predict(grower.ranks) for tree in pair]) for pair in trees], axis=0)
    np.testing.assert_allclose(grower.model(trees).predict(frame), votes * grower.scale + grower.center, rtol=1e-12)


def test_r_is_drawn_without_replacement_and_m_applies_per_split():
    grower = Grower(training_of(friedman(200)), ForestSettings(row_ratio=0.3, feature_ratio=1 / 6, trees=5))
    for (tree,) in grower.grow(5, np.random.default_rng(0)):
        assert tree.n_node_samples[0] == tree.n_leaves == 60
        assert len(set(tree.feature[tree.feature >= 0])) > 1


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
    frame = friedman(200)
    model = check_node(RandomForest(trees=10), data=frame, target="y", increasing="x2", decreasing="x3").model
    for name, sign in ("x2", 1), ("x3", -1):
        curves = np.array([model.predict(frame.assign(**{name: value})) for value in np.linspace(-1, 2, 15)])
        assert (sign * np.diff(curves, axis=0) >= -1e-12).all()


def test_damaged_nodes_are_refused():
    model = optnet.run(RandomForest(trees=2), data=friedman(30), target="y").model
    for field in "right", "columns", "roots":
        with pytest.raises(ValueError, match="damaged"):
            model.replace(**{field: model[field] + 1000})
