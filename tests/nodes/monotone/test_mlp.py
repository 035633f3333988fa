import numpy as np
import pandas as pd
import pytest

import optnet
from optnet.testing import check_node
from optnet_nodes import MonotoneMLP
from optnet_nodes.monotone import enforcement, marquardt
from optnet_nodes.monotone.sample import Sample


def uniform(rows, names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((rows, len(names))), columns=list(names))


def noise(rows, size):
    return size * np.random.default_rng(99).normal(size=rows)


def fit(table, settings=None, **request):
    request = {"target": "y", "test_fraction": 0, "seed": 0} | request
    return optnet.run(MonotoneMLP(**settings or {}), data=table, jobs=1, **request)


def worst_step(model, table, column, direction):
    """The largest move against the direction, between random pairs of points in and far beyond the data."""
    rng = np.random.default_rng(1)
    low = table.sample(5000, replace=True, random_state=1).reset_index(drop=True)
    numbers = low.select_dtypes("number").columns
    low[numbers] += rng.normal(size=low[numbers].shape) * rng.choice([0.01, 0.3, 100], (5000, 1))
    high = low.assign(**{column: low[column] + rng.choice([1e-3, 0.1, 10], 5000)})
    return (direction * (model.predict(low) - model.predict(high))).max()


@pytest.fixture(scope="module")
def wavy():
    """Rises with a and falls with b overall, but not everywhere."""
    table = uniform(300, "abc")
    return table.assign(y=table.a + 0.2 * np.sin(9 * table.a) - table.b**2 + np.cos(4 * table.c) + noise(300, 0.02))


@pytest.mark.parametrize("hidden", [6, (4, 3), (6, 4, 3)])
@pytest.mark.parametrize("method", ["proof", "construction"])
def test_the_model_is_monotone_even_where_the_data_are_not(wavy, method, hidden):
    result = fit(wavy, {"hidden": hidden, "method": method}, increasing="a", decreasing="b")
    assert result.guarantee.to_json() == {"kind": method, "increasing": ["a"], "decreasing": ["b"]}
    assert worst_step(result.model, wavy, "a", 1) <= 1e-12
    assert worst_step(result.model, wavy, "b", -1) <= 1e-12
    assert np.abs(result.model.predict(wavy) - wavy.y).mean() < 0.13


def test_the_papers_penalty_removes_what_back_propagation_learns_but_claims_nothing(wavy):
    plain, penalized = (fit(wavy, {"hidden": 8, "method": m}, increasing="a") for m in ("backpropagation", "penalty"))
    assert plain.model.derivatives(wavy)[:, 0, 0].min() < -0.3
    assert penalized.model.derivatives(wavy)[:, 0, 0].min() > -0.01
    for result in plain, penalized:
        assert result.guarantee.kind == "none" and "does not guarantee" in result.warnings[0]


def test_a_direction_against_the_data_gives_a_flat_response(wavy):
    result = fit(wavy, {"hidden": 4}, increasing="b")
    assert result.guarantee.kind == "proof"
    assert worst_step(result.model, wavy, "b", 1) <= 1e-12
    assert result.model.derivatives(wavy)[:, 0, 1].mean() < 0.1


def test_where_a_proof_is_too_costly_the_model_is_monotone_by_construction(wavy, monkeypatch):
    wide = pd.concat([wavy, uniform(300, "defgh", seed=2)], axis=1)
    assert fit(wide, {"hidden": 4}, increasing="a").guarantee.kind == "construction"
    monkeypatch.setattr(enforcement, "_PROOF_WORK", 1)
    result = fit(wavy, {"hidden": 4, "method": "proof"}, increasing="a")
    assert result.guarantee.kind == "construction" and "no proof was found" in result.warnings[0]
    assert worst_step(result.model, wavy, "a", 1) <= 1e-12


def test_it_learns_queueing_delays_and_their_derivatives():
    def cobham(high, low):
        total = high + low
        return np.stack([1 + total / (1 - high), 1 + total / (1 - high) / (1 - total)], axis=-1)

    loads = 0.46 * uniform(600, ["high", "low"])
    table = loads.assign(**dict(zip(("first", "second"), cobham(loads.high, loads.low).T, strict=True)))
    result = fit(table[:500], {"hidden": 8}, target=["first", "second"], increasing=["high", "low"])
    test = loads[500:]
    assert result.guarantee.kind == "proof" and result.model.power <= 0
    assert np.allclose(result.model.predict(test), cobham(test.high, test.low), rtol=0.01)
    by_low = (cobham(test.high, test.low + 1e-7) - cobham(test.high, test.low)) / 1e-7
    assert np.allclose(result.model.derivatives(test)[:, :, 1], by_low, rtol=0.1)
    values, jacobians = result.model.function.evaluate(test.to_numpy(), slopes=2)
    assert np.allclose(values, result.model.predict(test)) and np.allclose(jacobians, result.model.derivatives(test))
    overloaded = result.model.predict(pd.DataFrame({"high": [0.5, 1, 1e9], "low": [0.5, 1, 1e9]}))
    assert np.isfinite(overloaded).all() and (np.diff(overloaded, axis=0) > 0).all()


def test_without_directions_it_reaches_the_noise_despite_useless_columns():
    table = uniform(700, "abcdef")
    result = fit(table.assign(y=np.sin(5 * table.a) * table.b + noise(700, 0.05)), {"members": 2}, test_fraction=0.3)
    assert result.guarantee.kind == "none" and not result.warnings
    assert result.test_mae < 1.25 * 0.05 * np.sqrt(2 / np.pi)


def test_inputs_with_heavy_tails_are_squeezed():
    table = pd.DataFrame(np.exp(2 * np.random.default_rng(0).normal(size=(600, 2))), columns=["a", "b"])
    truth = np.log(table.a) - np.log(table.b)
    model = fit(table.assign(y=truth)[:400], {"hidden": 4}, increasing="a", decreasing="b").model
    assert np.abs(model.predict(table) - truth)[400:].mean() < 0.15
    assert np.allclose(model.function.evaluate(table.to_numpy())[0][:, 0], model.predict(table))
    assert worst_step(model, table, "a", 1) <= 1e-12


def test_a_network_with_more_weights_than_rows_learns_little_of_pure_noise():
    tables = [uniform(100, "abc", seed).assign(y=noise(100, 1)) for seed in range(6)]
    learned = [fit(table, {"hidden": 20}).model.predict(uniform(500, "abc", seed=9)).var() for table in tables]
    assert np.mean(learned) < 0.25  # a network that interpolated would give 1 or more


def test_directions_follow_their_columns_past_text_gaps_and_reordering(wavy):
    table = wavy.assign(kind=np.resize(["x", "y", "z"], 300))[["kind", "c", "b", "a", "y"]]
    table.loc[::17, "a"] = np.nan
    model = fit(table, {"hidden": 4}, increasing="a", decreasing="b").model
    assert worst_step(model, table.dropna()[["a", "kind", "b", "c"]], "a", 1) <= 1e-12
    slopes = model.derivatives(table)[:, 0]
    assert np.isnan(slopes[:, 0]).all() and (slopes[:, 2] <= 0).all() and (slopes[:, 3] >= 0).all()
    with pytest.raises(optnet.InputError, match="'kind' holds text"):
        fit(table, increasing="kind")
    with pytest.raises(optnet.InputError, match="unknown column 'd'"):
        fit(table, increasing="d")


@pytest.mark.parametrize("method", ["construction", "proof"])
def test_minibatch_training_keeps_the_guarantee(wavy, method, monkeypatch):
    monkeypatch.setattr(marquardt, "_MOST_STEP_WORK", 0)
    result = fit(wavy, {"hidden": 12, "method": method}, increasing="a", decreasing="b")
    assert result.guarantee.kind == method
    assert worst_step(result.model, wavy, "a", 1) <= 1e-12
    assert np.abs(result.model.predict(wavy) - wavy.y).mean() < 0.2


def test_a_long_table_starts_on_a_sample_and_ends_on_all_rows():
    table = uniform(20_000, "a")
    model = fit(table.assign(y=np.tanh(4 * table.a - 2) + noise(20_000, 0.3)), {"hidden": 2}, increasing="a").model
    assert np.abs(model.predict(table) - np.tanh(4 * table.a - 2)).mean() < 0.008


@pytest.mark.parametrize("scale, shift", [(1e-100, 0), (1e100, 0), (1, 1e9), (-1, 0)])
def test_the_targets_units_do_not_matter(scale, shift):
    table = uniform(60, "a")
    truth = np.exp(2 * table.a)
    directions = {"increasing" if scale > 0 else "decreasing": "a"}
    model = fit(table.assign(y=truth * scale + shift), {"hidden": 3}, **directions).model
    assert np.allclose((model.predict(table) - shift) / scale, truth, rtol=0.02)


@pytest.mark.parametrize("slips", [[40.0], [1e30], [-999.0] * 3])
def test_wild_targets_are_named_and_do_no_harm(slips):
    table = uniform(200, "ab")
    truth = 1 + 2 * table.a + np.sin(3 * table.b)
    y = truth + noise(200, 0.05)
    y[: len(slips)] = slips
    result = fit(table.assign(y=y), increasing="a")
    assert np.abs(result.model.predict(table) - truth).mean() < 0.02
    assert len(result.warnings) == 1 and f"'y' is {slips[0]:g}" in result.warnings[0]


def test_far_targets_that_have_a_cause_are_learned():
    table = uniform(400, "ab").assign(kind=["rare"] * 4 + ["usual"] * 396)
    truth = table.a + 50 * (table.kind == "rare")
    result = fit(table.assign(y=truth + noise(400, 0.05)), {"hidden": 3}, increasing="a")
    assert not result.warnings and np.abs(result.model.predict(table) - truth).max() < 0.5
    assert not fit(table.assign(y=1 / (1.0001 - table.a)), {"hidden": 3}, increasing="a").warnings


@pytest.mark.parametrize("surprise", [{}, {"kind": "new"}, {"a": 1e4}, {"y": -1e4}])
def test_the_refit_goes_on_from_the_tested_networks_unless_the_test_rows_change_much(surprise):
    table = uniform(500, "ab").assign(kind=np.resize(["x", "y"], 500))
    truth = np.tanh(3 * table.a) + np.sin(4 * table.b)
    table["y"] = truth + noise(500, 0.05)
    changed = table.copy()
    changed.loc[498:, list(surprise)] = list(surprise.values())
    settings = {"hidden": 5, "members": 3, "power": 1, "method": "construction"}
    tested, whole = (fit(changed, settings, increasing="a", ordered=True, test_fraction=share) for share in (0.2, 0))
    errors = [np.abs(result.model.predict(table) - truth).mean() for result in (tested, whole)]
    assert errors[0] < max(0.02, 1.5 * errors[1])
    assert surprise or tested.work < whole.work / 2


@pytest.mark.parametrize("most_step_work", [0, 1e9])
def test_a_trainer_keeps_its_signs_whatever_it_goes_on_from(most_step_work, monkeypatch):
    """A refit that finds no proof goes on, by construction, from networks whose signs were free."""
    monkeypatch.setattr(marquardt, "_MOST_STEP_WORK", most_step_work)
    rng, directions = np.random.default_rng(0), np.array([1, -1])
    sample = Sample(rng.normal(size=(50, 2)), rng.normal(size=(50, 1)), directions, np.arange(50))
    free, constrained = (sample.trainer((4, 3), fixed, rng) for fixed in (False, True))
    constrained.resume(free.state())
    signs = free.architecture.signs(directions)
    assert (signs * free.weights).min() < 0 <= (signs * constrained.weights).min()


def test_four_rows_are_enough():
    table = pd.DataFrame({"a": [1, 2, 3, 4], "y": [1, 3, 5, 7]})
    assert np.allclose(fit(table, increasing="a").model.predict(table), table.y, atol=0.3)


def test_subset_scores_are_cheap_and_near_the_true_error(wavy):
    scores = [fit(wavy, features=list(names), estimate_only=True) for names in ("abc", "ac", "a")]
    assert scores[0].estimated_error < scores[1].estimated_error < scores[2].estimated_error
    validated = fit(wavy, {"hidden": 4}, features=["a", "c"], estimate="cross-validation", estimate_only=True)
    assert scores[1].estimated_error == pytest.approx(validated.estimated_error, rel=0.1)
    assert 0 < 3 * scores[1].work < validated.work


@pytest.mark.parametrize("settings", [{"hidden": 0}, {"hidden": []}, {"hidden": 10**6}, {"power": 2}, {"method": "x"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(optnet.InputError, match=next(iter(settings))):
        MonotoneMLP(**settings)


def test_the_node_conforms(wavy):
    assert check_node(MonotoneMLP(hidden=4), data=wavy, target="y", increasing="a").guarantee.kind == "proof"
