import numpy as np
import pandas as pd
import pytest

import optnet
from optnet.testing import check_node
from optnet_networks import ModelSelection
from optnet_nodes import OLS, ElasticNet, RandomForest

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(-1, 1, (150, 6)), columns=list("abcdef"))
LINE = X.assign(y=X.a - X.b + RNG.normal(0, 0.1, 150))
STEP = X.assign(y=np.sign(X.a) + (X.a.abs() > 0.5))


def side_by_side(**regressors):
    return optnet.Network(
        nodes={"orchestrator": ModelSelection(folds=3), **regressors},
        connections=[f"orchestrator.regress -> {name}.fit" for name in regressors],
        ports={"fit": "orchestrator.fit"},
    )


def test_tuning_uses_every_column_and_most_rows_on_a_clean_step():
    result = check_node("forest-tuning", data=STEP, target="y")
    assert result.settings.feature_ratio == 1
    assert result.settings.row_ratio >= 0.5
    assert result.settings.trees == len(result.model.roots)
    assert result.test_mae < result.baselines["untuned"] / 2


def test_tuning_draws_few_rows_from_noise():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(1000, 4)), columns=list("abcy"))
    assert optnet.run("forest-tuning", data=noise, target="y", seed=0, jobs=1).settings.row_ratio <= 0.3


def test_tuning_in_time_order_does_not_trust_out_of_bag_rows():
    trend = pd.DataFrame({"a": np.arange(100.0), "y": np.arange(100.0)})
    result = optnet.run("forest-tuning", data=trend, target="y", ordered=True, seed=0, jobs=1)
    assert result.estimated_error > 4


@pytest.mark.parametrize(("frame", "order"), [(LINE, ["line", "forest"]), (STEP, ["forest", "line"])])
def test_the_right_kind_of_model_wins(frame, order):
    result = check_node(side_by_side(line=OLS(), forest=RandomForest(trees=10)), data=frame, target="y")
    assert [entry.name for entry in result.ranking] == order
    assert ("forest" in result.model.describe()) == (order[0] == "forest")


def test_all_are_judged_on_the_same_folds():
    request = {"data": LINE, "target": "y", "seed": 0, "orchestrator.folds": 5, "orchestrator.keep_models": True}
    result = optnet.run(side_by_side(one=OLS(), two=OLS()), split_seed=1, **request)
    alone = optnet.run(OLS(), data=LINE, target="y", split_seed=1, estimate="cross-validation")
    assert [entry.error for entry in result.ranking] == pytest.approx([alone.estimated_error] * 2)
    np.testing.assert_allclose(result.models["two"].predict(X), alone.model.predict(X))


def test_two_groups_are_enough_though_each_fold_learns_from_one():
    request = {"data": LINE.assign(site=np.arange(150) % 2), "target": "y", "group": "site", "test_fraction": 0}
    network = side_by_side(net=ElasticNet(), forest=optnet.load("forest-tuning"))
    ranking = optnet.run(network, seed=0, jobs=1, **request).ranking
    assert [(entry.name, entry.failure) for entry in ranking] == [("net", None), ("forest", None)]


def test_kept_models_keep_their_own_features():
    network = side_by_side(few=optnet.load("feature-selection"), forest=RandomForest(trees=5))
    result = optnet.run(network, data=LINE, target="y", seed=0, jobs=1, **{"orchestrator.keep_models": True})
    assert (result.features, result.models["forest"].features) == (("a", "b"), tuple(X))


def test_a_regressor_that_refuses_is_listed_with_its_reason():
    result = optnet.run(side_by_side(net=ElasticNet(), line=OLS()), data=LINE, target="y", increasing="a", jobs=1)
    assert [entry.name for entry in result.ranking] == ["line", "net"]
    assert "monotone" in result.ranking[1].failure
    with pytest.raises(optnet.InputError, match=r"no regressor could be fitted.*monotone"):
        optnet.run(side_by_side(net=ElasticNet()), data=LINE, target="y", increasing="a", jobs=1)


def test_the_library_network_ranks_four_regressors():
    result = optnet.run("model-selection", data=LINE, target="y", seed=0, jobs=1, **{"orchestrator.folds": 2})
    names = [entry.name for entry in result.ranking if entry.error]
    assert (set(names[:2]), set(names[2:])) == ({"linear", "elastic-net"}, {"forest", "boosting"})


@pytest.mark.parametrize("network", ["forest-tuning", "model-selection", "feature-selection"])
def test_no_features_give_the_mean(network):
    result = optnet.run(network, data=LINE, target="y", features=[], estimate="own", jobs=1)
    assert result.model.predict(X) == pytest.approx(LINE.y.mean())
