import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import inv_boxcox

import optnet
from optnet_nodes.monotone import Perceptron
from optnet_nodes.monotone.architecture import Architecture
from optnet_nodes.monotone.propagation import Pass
from optnet_nodes.monotone.reading import Reading
from optnet_nodes.monotone.transform import Transform

DIRECTIONS = np.array([1, -1, 0])
RANGES = np.array([[-1.0] * 3, [1.0] * 3, [0.1] * 3])
READING = Reading(np.array([1.0, 0, -1]), np.array([2.0, 0.5, 1]), np.array([0.7, 0, 0]))
powers = st.sampled_from([1, 0.5, 0, -0.5, -1])
layers = st.lists(st.integers(1, 5), min_size=1, max_size=3).map(tuple)
seeds = st.integers(0, 1000).map(np.random.default_rng)


def built(hidden, power, rng, size=1.0):
    architecture = Architecture(3, hidden, 2)
    weights, signs = size * rng.normal(size=architecture.size), architecture.signs(DIRECTIONS)
    weights = np.where(signs == 0, weights, signs * np.abs(weights))
    transform = Transform.learn(rng.uniform(1, 9, (200, 2)), power)
    function = Perceptron.assemble(architecture, weights, RANGES, np.tile(DIRECTIONS, (2, 1)), transform)
    return function, weights, transform


@given(layers, powers, seeds, st.integers(0, 300))
def test_within_the_data_it_is_the_network_under_the_inverse_transform(hidden, power, rng, rows):
    function, weights, transform = built(hidden, power, rng, size=0.1)
    points = rng.uniform(-1, 1, (rows, 3))
    warped = Pass(function.architecture, weights, points.T).values.T * transform.scale + transform.centre
    expected = warped if power == 1 else transform.unit * inv_boxcox(warped, power)
    within = (transform.low < warped) & (warped < transform.high)
    assert np.allclose(function.evaluate(points)[0][within], expected[within])


@given(layers, powers, seeds)
def test_derivatives_match_finite_differences_in_and_beyond_the_data(hidden, power, rng):
    function = built(hidden, power, rng)[0].after(READING)
    points = rng.normal(size=(150, 3)) * 2
    steps = [function.evaluate(points + step)[0] - function.evaluate(points - step)[0] for step in 1e-6 * np.eye(3)]
    jacobians = function.evaluate(points, slopes=3)[1]
    assert np.allclose(jacobians, np.stack(steps, axis=2) / 2e-6, rtol=1e-4, atol=1e-5)
    assert np.allclose(function.evaluate(points, slopes=1)[1], jacobians[:, :, :1])


@given(layers, powers, seeds)
def test_it_is_finite_and_monotone_however_far_out(hidden, power, rng):
    function = built(hidden, power, rng)[0].after(READING)
    far = np.geomspace(0.01, 1e308, 300)
    sweep = np.sort([*-far, *np.linspace(-3, 3, 200), *far])
    for column in range(3):
        points = np.tile(rng.choice([-1e308, -2, 0.3, 1.05, 50], 3), (len(sweep), 1))
        points[:, column] = sweep
        values, jacobians = function.evaluate(points, slopes=3)
        assert np.isfinite(values).all() and np.isfinite(jacobians).all()
        assert (DIRECTIONS[column] * np.diff(values, axis=0) >= -1e-12 * np.abs(values[1:])).all()
        assert (DIRECTIONS * jacobians >= 0).all()
        assert power == 1 or (values > 0).all()


def test_a_wrong_shape_or_damaged_parameters_are_refused():
    function = built((2,), 1, np.random.default_rng(0))[0]
    with pytest.raises(optnet.InputError, match="rows of 3 inputs"):
        function.evaluate(np.zeros((5, 2)))
    for damaged in function.parameters[:-1], [3, 2, 1e9, 2], [-3, 2, 1, 2], [np.nan] * 9, []:
        with pytest.raises(ValueError, match="not the parameters of a perceptron"):
            Perceptron(parameters=damaged)
