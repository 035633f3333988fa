import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from optnet.runtime.context import current
from optnet_networks import NetworkRegressor, NetworkSelector
from optnet_nodes import OLS, OSGA, Stepwise


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 5)), columns=["a", "target", " c ", "d", "e"])
    return frame, 3 * frame["target"] - 2 * frame[" c "] + 0.1 * rng.normal(size=200)


@parametrize_with_checks([NetworkRegressor(), NetworkSelector()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [NetworkRegressor, NetworkSelector])
def test_column_names_are_checked(kind):
    check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("network", ["OLS", OLS()])
@pytest.mark.parametrize("targets", [(), (1,), (2,)])
def test_a_node_alone_equals_linear_regression(table, network, targets):
    x, y = table[0].to_numpy(), np.random.default_rng(1).normal(size=(200, *targets))
    predicted, expected = NetworkRegressor(network).fit(x, y).predict(x), LinearRegression().fit(x, y).predict(x)
    assert predicted.shape == expected.shape
    assert predicted == pytest.approx(expected)


def test_selector_keeps_feature_names_in_a_pipeline(table):
    pipeline = make_pipeline(NetworkSelector(random_state=0), LinearRegression()).set_output(transform="pandas")
    pipeline.fit(*table)
    assert pipeline[-1].feature_names_in_.tolist() == ["target", " c "]
    assert pipeline[-1].coef_ == pytest.approx([3, -2], abs=0.05)


@pytest.mark.parametrize("library", [pd, pl])
def test_text_and_gaps_reach_the_network(library):
    rng = np.random.default_rng(0)
    kind, size = rng.choice(["u", "v", "w"], 150), rng.normal(size=150)
    y = 5 * (kind == "v") + size
    size[0] = np.nan
    frame = library.DataFrame({"kind": kind, "noise": rng.normal(size=150), "size": size})
    assert NetworkSelector(random_state=0).fit(frame, y).get_feature_names_out().tolist() == ["kind", "size"]
    regressor = pickle.loads(pickle.dumps(NetworkRegressor(random_state=0).fit(frame, y)))
    rows = library.DataFrame({"kind": ["v", "u"], "noise": [0.0, 0.0], "size": [1.0, 1.0]})
    assert regressor.predict(rows) == pytest.approx([6, 1], abs=0.05)


def test_columns_with_numbers_for_names_go_by_position(table):
    frame, y = table[0].set_axis([4, 3, 2, 1, 0], axis=1), table[1]
    assert NetworkSelector(random_state=0).fit(frame, y).get_support(indices=True).tolist() == [1, 2]


@pytest.mark.parametrize("prefix", ["", "network__"])
def test_grid_search_reaches_nested_settings(table, prefix):
    name = f"{prefix}selector__population_size"
    search = GridSearchCV(NetworkRegressor(random_state=0), {name: [12, 20]}, cv=2, error_score="raise").fit(*table)
    chosen = search.best_params_[name]
    assert search.best_estimator_.network.nodes["selector"].population_size == chosen
    assert search.best_estimator_.get_params()[name] == chosen
    assert search.estimator.network == "feature-selection"


def test_grid_search_swaps_nodes_and_request_fields_inside_a_pipeline(table):
    grid = {"networkselector__selector": ["Stepwise", OSGA()], "networkselector__request__max_features": [1, 2]}
    search = GridSearchCV(make_pipeline(NetworkSelector(), LinearRegression()), grid, cv=2, error_score="raise")
    assert search.fit(*table).best_params_["networkselector__request__max_features"] == 2


def test_all_parameters_can_be_set_again_and_cloned():
    estimator = NetworkRegressor(request={"max_features": 2}).set_params(selector="Stepwise", selector__budget__work=9)
    copied = clone(NetworkRegressor().set_params(**estimator.get_params()))
    assert copied.network.nodes["selector"] == Stepwise(budget={"work": 9})
    assert copied.request == {"max_features": 2}


def test_groups_stay_whole_in_the_test_split(table):
    groups = np.repeat(list("abcdefghij"), 20)
    estimator = NetworkRegressor("OLS", request={"test_fraction": 0.2}).fit(*table, groups=groups)
    assert np.unique(groups[estimator.result_.holdout.rows], return_counts=True)[1].tolist() == [20, 20]


def test_without_a_random_state_numpys_global_seed_fixes_the_result(table):
    seeds = []
    for seed in 0, 0, 1:
        np.random.seed(seed)
        seeds.append(NetworkRegressor("OLS").fit(*table).result_.seed)
    assert seeds[0] == seeds[1] != seeds[2]


def test_mistakes_are_named(table):
    with pytest.raises(ValueError, match="did you mean 'population_size'"):
        NetworkRegressor().set_params(selector__population=3)
    with pytest.raises(ValueError, match="must fit a regression"):
        NetworkRegressor("profitable-tour").fit(*table)
    with pytest.raises(ValueError, match="must not hold 'target'"):
        NetworkRegressor(request={"target": "a"}).fit(*table)


def test_an_interrupted_fit_does_not_pass_for_a_whole_one(table):
    class Interrupted(OLS):
        def learn(self, training):
            current().run.stopping = True
            return super().learn(training)

    with pytest.raises(KeyboardInterrupt):
        NetworkRegressor(Interrupted()).fit(*table)
