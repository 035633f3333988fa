import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.signal import lfilter

import optnet
from optnet.testing import check_node
from optnet_nodes import OLS, RegressionProblem, Subsets
from optnet_nodes.regression import design
from optnet_nodes.regression.dependence import Dependence
from optnet_nodes.regression.gram import Scorer
from optnet_nodes.regression.preparation import prepare


def awkward(seed, rows=60):
    """Copied, collinear and offset columns."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    frame = frame.assign(copy=frame.a, total=frame.b + 2 * frame.c, stamp=1.7e12 + rng.integers(0, 1000, rows))
    return frame.assign(y=frame.a - frame.total + (frame.stamp - 1.7e12) / 300 + rng.normal(size=rows))


def training_of(data, **request):
    return prepare(RegressionProblem(data=data, **{"target": "y", "test_fraction": 0, "split_seed": 0} | request))[0]


def by_lstsq(training, masks, degree=1):
    """The criterion from one independent fit per subset."""
    criterion, errors = Scorer(training, degree).criterion, []
    y = training.y - training.y.mean(axis=0)
    for mask in masks:
        x = training.x[:, mask[training.encoding.owners]]
        if degree == 2:
            x = np.c_[x, np.einsum("ij,ik->ijk", x, x).reshape(len(x), -1)]
        x = x - x.mean(axis=0)
        weights, _, rank, _ = np.linalg.lstsq(x, y, rcond=1e-9)
        explained = y.var(axis=0) - (y - x @ weights).var(axis=0)
        errors.append(criterion.errors(explained, rank, mask.sum(), criterion.surcharges(mask)))
    return errors


@given(st.integers(0, 1000), st.sampled_from([1, 2]), st.booleans())
def test_population_scores_match_lstsq(seed, degree, with_text):
    rng = np.random.default_rng(seed)
    frame = awkward(seed, 150).assign(z=rng.normal(size=150))
    frame = frame.assign(kind=rng.choice(list("pqr"), 150)) if with_text else frame
    training = training_of(frame, target=["y", "z"])
    masks = rng.random((20, len(training.features))) < 0.5
    errors = OLS(degree=degree).score(Subsets(training=training, masks=masks)).errors
    np.testing.assert_allclose(errors, by_lstsq(training, masks, degree), rtol=1e-7)


@given(st.integers(0, 1000), st.booleans())
def test_swept_neighbours_match_lstsq(seed, grouped):
    frame = awkward(seed).sort_values("y")
    training = training_of(frame, group=np.arange(60) // 6 if grouped else None)
    around = np.random.default_rng(seed).random(8) < 0.4
    swaps = [(out, into) for out in np.flatnonzero(around) for into in np.flatnonzero(~around)]
    subsets = Subsets(training=training, masks=around[None], flips=[(one, -1) for one in range(8)] + swaps)
    np.testing.assert_allclose(OLS().score(subsets).errors, by_lstsq(training, subsets.dense()), rtol=1e-7)


@pytest.mark.parametrize("estimate", ["validation", "cross-validation"])
def test_validation_errors_match_separate_fits(estimate):
    frame = awkward(0)
    frame.loc[::9, "d"] = np.nan
    training = training_of(frame, estimate=estimate)
    masks = np.random.default_rng(0).random((12, 8)) < 0.5
    expected = []
    for mask in masks:
        part, residuals = frame.loc[:, [*mask, False]], []
        for kept, held in training.estimate_splits():
            mean = part.iloc[kept].mean()
            x = np.c_[np.ones(60), part.fillna(mean) - mean]
            residuals += list(x[held] @ np.linalg.lstsq(x[kept], frame.y[kept], rcond=1e-12)[0] - frame.y[held])
        expected.append(np.abs(residuals).mean())
    np.testing.assert_allclose(OLS().score(Subsets(training=training, masks=masks)).errors, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "target", "others"), [("tecator.csv", "fat", ["moisture", "protein"]), ("ENB2012_data.csv", "y1", ["y2"])]
)
def test_accuracy_on_ill_conditioned_tables(real_data, name, target, others):
    training = training_of(real_data / "tables" / name, target=target, exclude=others)
    rng = np.random.default_rng(0)
    masks = rng.random((30, len(training.features))) < np.linspace(0.1, 1, 30)[:, None]
    errors = OLS().score(Subsets(training=training, masks=masks)).errors
    np.testing.assert_allclose(errors, by_lstsq(training, masks), rtol=1e-3)
    x = np.c_[np.ones(len(training.x)), training.x]
    fitted = OLS().learn(training).model.predict(training.table)
    np.testing.assert_allclose(fitted, x @ np.linalg.lstsq(x, training.y[:, 0], rcond=1e-10)[0], atol=1e-6)


@pytest.mark.parametrize(
    "limits", [{"_HELD_CELLS": 0, "_BLOCK_CELLS": 100}, {"_CHEAP_GRAM": 0, "_BLOCK_CELLS": 100, "_LIKELY_TERMS": 3}]
)
def test_the_routes_for_large_tables_agree(monkeypatch, limits):
    training = training_of(awkward(1))
    batches = [
        Subsets(training=training, masks=[[1, 1, 0, 1, 0, 0, 0, 1]], flips=flips) for flips in (None, [[0, 2], [4, -1]])
    ]

    def answers():
        fitted = OLS().learn(training).model.predict(training.table)
        return np.concatenate([fitted, *(OLS().score(batch).errors for batch in batches)])

    expected = answers()
    for name, limit in limits.items():
        monkeypatch.setattr(design, name, limit)
    np.testing.assert_allclose(answers(), expected, rtol=1e-8)


def related_rows(kind, rng):
    """600 rows of 12 columns that are alike in related rows, and the request that says how rows are related."""
    if kind == "time":
        return lfilter([0.6], [1, -0.8], rng.normal(size=(600, 12)), axis=0), {"ordered": True}
    alike = np.repeat(rng.normal(size=(60, 12)), 10, axis=0)
    if kind == "repeats":
        return alike, {}
    return (alike + rng.normal(size=(600, 12))) / np.sqrt(2), {"group": np.arange(600) // 10}


@pytest.mark.parametrize(("kind", "effect"), [("time", 1.64 / 0.36), ("groups", 1 + 9 / 4), ("repeats", 10)])
def test_related_rows_have_their_design_effect_and_bring_few_false_features(kind, effect):
    effects, false = [], 0
    for seed in range(10):
        values, request = related_rows(kind, np.random.default_rng(seed))
        frame = pd.DataFrame(values).add_prefix("x").rename(columns={"x11": "y"})
        training = training_of(frame, **request)
        effects.append(Dependence(training).design_effects(training.y - training.y.mean()))
        result = optnet.run("feature-selection", data=frame.eval("y = y + x0"), target="y", seed=seed, **request)
        assert "x0" in result.features
        false += len(result.features) - 1
    assert np.mean(effects) == pytest.approx(effect, rel=0.1)
    assert false <= 3


def test_products_and_squares_are_recovered_in_the_columns_units():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (50, 2)), columns=["a", "b"])
    frame["y"] = 3 + frame.a * frame.b - 2 * frame.b**2
    model = check_node(OLS(degree=2), data=frame, target="y").model
    assert model.predict(pd.DataFrame({"a": [20], "b": [-3]})) == pytest.approx([-75])
    a, b = frame.a - frame.a.mean(), frame.b - frame.b.mean()
    terms = np.c_[np.ones(50), frame.a, frame.b, a * a, a * b, b * b]
    np.testing.assert_allclose(terms @ model.terms()[1][:, 0], frame.y)


def test_directions_are_kept():
    frame = awkward(2)[["a", "b", "c", "d", "y"]]
    model = optnet.run(OLS(), data=frame, target="y", increasing=["a", "b"], decreasing=["c", "d"]).model
    signs, centred = np.array([1, 1, -1, -1]), (frame - frame.mean()).to_numpy()
    np.testing.assert_allclose(
        model.terms()[1][1:, 0], signs * nnls(centred[:, :4] * signs, centred[:, 4])[0], atol=1e-8
    )
    training = training_of(frame, increasing="b", estimate="validation")
    with_b, without = OLS().score(Subsets(training=training, masks=[[1, 1, 1, 0], [1, 0, 1, 0]])).errors
    assert with_b == pytest.approx(without)
    with pytest.raises(optnet.InputError, match="degree 2"):
        optnet.run(OLS(degree=2), data=frame, target="y", increasing="a")


def test_more_columns_than_rows_gives_the_smallest_exact_fit():
    values = np.random.default_rng(0).normal(size=(10, 31))
    model = optnet.run(OLS(), data=values, target="column31", test_fraction=0).model
    np.testing.assert_allclose(model.predict(values), values[:, 30])
