import sys
import types

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler

import optnet
from optnet.testing import check_node
from optnet_nodes import ElasticNet, SklearnModel, SklearnRegressor
from optnet_nodes.regression.sklearn_model import _is_trusted

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(0, 10, (120, 8)), columns=list("abcdefgh"))
FRAME = X.assign(y=3 * X.a - X.b + RNG.normal(size=120))


def fit(node, frame=FRAME, **request):
    return optnet.run(node, data=frame, target="y", test_fraction=0, seed=0, **request)


def test_the_elastic_net_is_scikit_learns_at_the_chosen_point():
    result = fit(ElasticNet())
    x, spread = StandardScaler().fit_transform(X), FRAME.y.std(ddof=0)
    peer = linear_model.ElasticNet(result.settings.strength, l1_ratio=result.settings.l1_ratio).fit(x, FRAME.y / spread)
    np.testing.assert_allclose(result.model.predict(X), peer.predict(x) * spread, atol=0.01)
    assert result.features == tuple(X.columns[peer.coef_ != 0])
    assert result.estimated_error < 1


def test_the_elastic_net_keeps_required_features_and_refuses_directions():
    result = check_node(ElasticNet(l1_ratios=[1], strengths=10), data=FRAME, target="y", include="h")
    assert result.model.to_json()["coefficients"]["y"]["h"] != 0
    with pytest.raises(optnet.InputError, match="cannot keep a model monotone in the column 'a'"):
        fit(ElasticNet(), increasing="a")


def test_a_pipeline_gets_numbers_in_their_own_units_and_survives_yaml():
    pipeline = make_pipeline(PolynomialFeatures(2), linear_model.Ridge(alpha=50))
    expected = pipeline.fit(X.to_numpy(), FRAME.y).predict(X.to_numpy())
    written = optnet.Network(nodes={"own": SklearnRegressor(estimator=pipeline)}, ports={"fit": "own.fit"}).to_yaml()
    listed = SklearnRegressor(estimator=["PolynomialFeatures", {"type": "Ridge", "alpha": 50}])
    for node in SklearnRegressor(estimator=pipeline), optnet.loads(written), listed:
        np.testing.assert_allclose(fit(node).model.predict(X), expected, rtol=1e-6)


def test_a_column_transformer_gets_the_columns_by_name():
    frame = FRAME.assign(kind=list("pqr") * 40)
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["a"]))
    pipeline = make_pipeline(columns, linear_model.Ridge())
    predicted = fit(SklearnRegressor(estimator=pipeline), frame).model.predict(frame)
    np.testing.assert_allclose(predicted, pipeline.fit(frame, frame.y).predict(frame))


@pytest.mark.parametrize("estimator", ["SVR", {"type": "HistGradientBoostingRegressor", "max_iter": 3}])
def test_contracts(estimator):
    result = check_node(SklearnRegressor(estimator=estimator), data=FRAME, target="y")
    assert result.test_mae < result.baselines["mean"]


def test_parameters_by_dotted_names():
    result = fit("SklearnRegressor", **{"estimator": "Ridge", "estimator.alpha": 7})
    assert result.model.estimators[0].alpha == 7


def test_directions_are_passed_on_or_refused():
    model = fit(SklearnRegressor(estimator="DecisionTreeRegressor"), increasing="b").model
    assert (model.predict(X.assign(b=9)) >= model.predict(X.assign(b=1))).all()
    with pytest.raises(optnet.InputError, match="monotonic_cst"):
        fit(SklearnRegressor(estimator="SVR"), increasing="a")


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        ("Rigde", "did you mean 'Ridge'"),
        ("os.getcwd", "unknown scikit-learn estimator"),
        ("KMeans", "not a regressor"),
        ({"type": "Ridge", "alfa": 1}, "did you mean 'alpha'"),
        ({"type": "Ridge", "alpha": -1}, "'alpha' parameter"),
    ],
)
def test_mistakes_are_explained(estimator, message):
    with pytest.raises(optnet.InputError, match=message):
        fit("SklearnRegressor", estimator=estimator)


def test_a_saved_model_may_hold_scikit_learns_score_functions():
    model = fit(SklearnRegressor(estimator=make_pipeline(SelectKBest(f_regression, k=1), linear_model.Ridge()))).model
    np.testing.assert_array_equal(SklearnModel.from_state(model.to_state()).predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["sklearn.datasets._base.Path", "sklearn.datasets.fetch_openml", "sklearn.Missing"])
def test_what_scikit_learn_only_imports_and_its_other_functions_are_not_trusted(name):
    assert not _is_trusted(name)


def unchanged(x):
    return x


def test_a_saved_model_with_foreign_code_is_not_loaded():
    model = fit(SklearnRegressor(estimator=make_pipeline(FunctionTransformer(unchanged), linear_model.Ridge()))).model
    with pytest.raises(optnet.InputError, match="unchanged"):
        SklearnModel.from_state(model.to_state())


def test_splines_and_an_estimator_of_the_programs_own_are_loaded_again(tmp_path, monkeypatch):
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import SplineTransformer

    own = types.ModuleType("own_estimators")
    own.Mine = type("Mine", (Ridge,), {"__module__": own.__name__})
    monkeypatch.setitem(sys.modules, own.__name__, own)
    table = {"x": np.arange(30.0), "y": np.sin(np.arange(30) / 5)}
    node = SklearnRegressor(estimator=make_pipeline(SplineTransformer(), own.Mine()))
    model = optnet.run(node, data=table, target="y").model
    optnet.save(model, tmp_path / "model.npz")
    assert optnet.restore(tmp_path / "model.npz").predict(table).tolist() == model.predict(table).tolist()
    monkeypatch.delitem(sys.modules, own.__name__)
    with pytest.raises(optnet.InputError, match=r"holds own_estimators\.Mine"):
        optnet.restore(tmp_path / "model.npz")
