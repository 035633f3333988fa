import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from optnet_nodes.monotone.architecture import Architecture
from optnet_nodes.monotone.objective import Examples, Penalty, error_gradient, rising_tangents
from optnet_nodes.monotone.propagation import Pass

architectures = st.builds(
    Architecture, st.integers(1, 3), st.lists(st.integers(1, 4), min_size=1, max_size=4).map(tuple), st.integers(1, 3)
)
seeds = st.integers(0, 1000).map(np.random.default_rng)


def differences(function, at, step=1e-6):
    return np.array([(function(at + shift) - function(at - shift)) / (2 * step) for shift in step * np.eye(len(at))])


def drawn(architecture, rng):
    directions = rng.integers(-1, 2, architecture.inputs)
    directions[0] = directions[0] or 1
    return rng.normal(size=architecture.size), rng.normal(size=(architecture.inputs, 7)), directions


@given(architectures, seeds)
def test_the_forward_slopes_are_the_jacobian(architecture, rng):
    weights, points, directions = drawn(architecture, rng)
    slopes = Pass(architecture, weights, points[:, :1], rising_tangents(directions)).slopes[:, :, 0]
    jacobian = differences(lambda point: Pass(architecture, weights, point[:, None]).values[:, 0], points[:, 0])
    assert np.allclose(slopes, (directions[:, None] * jacobian)[directions != 0], atol=1e-6)


@given(architectures, seeds)
def test_the_forward_backward_gradient_matches_finite_differences(architecture, rng):
    weights, points, directions = drawn(architecture, rng)
    penalty = Penalty(points, directions, mu=3.0, margin=0.5)
    expected = differences(lambda w: penalty.mu / 2 * (penalty.shortfalls(architecture, w) ** 2).sum(), weights)
    assert np.allclose(penalty.gradient(architecture, weights), expected, rtol=1e-5, atol=1e-5)


@given(architectures, seeds)
def test_back_propagation_matches_finite_differences(architecture, rng):
    weights, points, _ = drawn(architecture, rng)
    examples = Examples(points, *rng.normal(size=(2, architecture.outputs, 7)))
    expected = differences(lambda w: (examples.residuals(Pass(architecture, w, points).values) ** 2).sum() / 2, weights)
    assert np.allclose(error_gradient(architecture, weights, examples), expected, rtol=1e-5, atol=1e-5)


@given(architectures, seeds)
def test_each_points_gradient_matches_finite_differences(architecture, rng):
    weights, points, directions = drawn(architecture, rng)
    tangents = rising_tangents(directions)
    forward = Pass(architecture, weights, points, tangents)
    by_value, by_slope = rng.normal(size=forward.values.shape), rng.normal(size=forward.slopes.shape)

    def losses(moved):
        other = Pass(architecture, moved, points, tangents)
        return (by_value * other.values).sum(axis=0) + (by_slope * other.slopes).sum(axis=(0, 1))

    assert np.allclose(forward.gradients(by_value, by_slope), differences(losses, weights), rtol=1e-5, atol=1e-5)


@given(architectures, seeds)
def test_the_averaged_network_gives_the_mean_of_its_members(architecture, rng):
    members, points = list(rng.normal(size=(3, architecture.size))), drawn(architecture, rng)[1]
    mean = np.mean([Pass(architecture, member, points).values for member in members], axis=0)
    assert np.allclose(Pass(*architecture.averaged(members), points).values, mean)


@given(architectures, seeds)
def test_any_weights_of_the_required_signs_are_monotone(architecture, rng):
    weights, points, directions = drawn(architecture, rng)
    signs = architecture.signs(directions)
    weights = np.where(signs == 0, weights, signs * np.abs(weights))
    assert (Pass(architecture, weights, 5 * points, rising_tangents(directions)).slopes >= 0).all()
