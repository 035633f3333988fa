import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optnet_nodes.monotone.architecture import Architecture
from optnet_nodes.monotone.newton import bounded_step
from optnet_nodes.monotone.objective import Examples, Penalty, error_gradient, rising_tangents
from optnet_nodes.monotone.propagation import Pass
from optnet_nodes.monotone.residuals import Residuals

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
    expected = differences(
        lambda w: 3.0 / 2 * (penalty.shortfalls(penalty.forward(architecture, w)) ** 2).sum(), weights
    )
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

    expected = differences(losses, weights)
    assert np.allclose(forward.gradients(7, by_value, by_slope), expected, rtol=1e-5, atol=1e-5)
    wrapped = np.stack([expected[:, bucket::3].sum(axis=1) for bucket in range(3)], axis=1)
    assert np.allclose(forward.gradients(3, by_value, by_slope), wrapped, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("rows", [5, 100, 600])
@pytest.mark.parametrize("mu", [0, 2])
def test_the_sketched_curvature_is_right_on_average_and_the_gradient_exact(rows, mu):
    rng, architecture, precision = np.random.default_rng(rows), Architecture(2, (3, 2), 3), np.array([1.0, 4, 9])
    weights, points = rng.normal(size=architecture.size), rng.normal(size=(2, rows))
    examples = Examples(points, *rng.normal(size=(2, 3, rows)))
    penalty = Penalty(points, np.array([1, -1]), mu, margin=0.1)

    def scaled(moved):
        forward = penalty.forward(architecture, moved)
        terms = np.concatenate([examples.residuals(forward.values)[None], mu**0.5 * penalty.shortfalls(forward)])
        return (np.sqrt(precision)[:, None] * terms).ravel()

    jacobian = differences(scaled, weights)
    residuals = Residuals(architecture, weights, examples, penalty if mu else None)
    curvatures, gradients = zip(*(residuals.linearized(precision, rng) for _ in range(100)), strict=True)
    assert np.allclose(gradients, jacobian @ scaled(weights), rtol=1e-4, atol=1e-3)
    exact = jacobian @ jacobian.T
    assert np.linalg.norm(np.mean(curvatures, axis=0) - exact) < 0.05 * np.linalg.norm(exact)


@given(seeds)
def test_a_bounded_step_keeps_the_signs_and_without_any_is_newtons(rng):
    root, (gradient, weights), diagonal = rng.normal(size=(9, 6)), rng.normal(size=(2, 9)), rng.uniform(0.1, 1, 9)
    curvature, signs = root @ root.T, np.sign(weights) * (rng.random(9) < 0.6)
    free = bounded_step(curvature, diagonal, gradient, weights, 0 * signs)
    assert np.allclose(free, -np.linalg.solve(curvature + np.diag(diagonal), gradient))
    assert (signs * (weights + bounded_step(curvature, diagonal, gradient, weights, signs)) >= 0).all()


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
