import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from optnet_nodes.monotone.activation import bands
from optnet_nodes.monotone.architecture import Architecture
from optnet_nodes.monotone.objective import rising_tangents
from optnet_nodes.monotone.proof import prove, slope_forms
from optnet_nodes.monotone.propagation import Pass

SQUARE = -np.ones(2), np.ones(2)


def test_the_bands_enclose_the_activation_and_its_slope():
    centre, radius = (grid.ravel() for grid in np.meshgrid(np.linspace(-6, 6, 241), [0, *np.geomspace(1e-4, 30, 60)]))
    offsets = np.linspace(-1, 1, 101)[:, None] * radius
    nets = centre + offsets
    for band, exact in zip(bands(centre, radius), (nets / np.sqrt(1 + nets**2), (1 + nets**2) ** -1.5), strict=True):
        assert (np.abs(exact - band.middle - band.slope * offsets) <= band.error + 1e-14).all()


@given(st.lists(st.integers(1, 6), min_size=1, max_size=3), st.integers(0, 1000))
def test_the_forms_enclose_the_slopes_at_any_depth(hidden, seed):
    rng = np.random.default_rng(seed)
    architecture, tangents = Architecture(3, tuple(hidden), 2), rising_tangents(np.array([1, 0, -1]))
    weights = rng.normal(size=architecture.size) * rng.uniform(0.5, 3)
    centres, radii = rng.normal(size=(3, 200)), rng.random((3, 200)) * np.geomspace(1e-3, 3, 200)
    form = slope_forms(architecture, weights, tangents, centres, radii)
    for places in rng.uniform(-2, 2, (20, 3, 200)).clip(-1, 1):
        exact = Pass(architecture, weights, centres + places * radii, tangents).slopes
        assert (np.abs(exact - form.centre - (form.linear * places[:, None, None]).sum(0)) <= form.error + 1e-11).all()


@pytest.mark.parametrize("hidden", [(6,), (4, 3), (3, 3, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_the_verdict_turns_where_the_least_slope_crosses_zero(hidden, seed):
    architecture, directions = Architecture(2, hidden, 1), np.array([1, 0])
    weights = np.random.default_rng(seed).normal(size=architecture.size)

    def slopes(points):
        return Pass(architecture, weights, points, rising_tangents(directions)).slopes[0, 0]

    grid = np.reshape(np.meshgrid(*[np.linspace(-1, 1, 101)] * 2), (2, -1))
    least = minimize(lambda at: slopes(at[:, None])[0], grid[:, slopes(grid).argmin()], bounds=[(-1, 1)] * 2).fun
    architecture.direct(weights)[0, 0] += 1e-4 - least
    assert prove(architecture, weights, directions, SQUARE, 1_000_000).proved
    architecture.direct(weights)[0, 0] -= 2e-4
    verdict = prove(architecture, weights, directions, SQUARE, 1_000_000)
    assert verdict.refuted and not verdict.proved
    assert (slopes(verdict.weak_points) < 0).all() and (np.abs(verdict.weak_points) <= 1).all()


def test_a_dip_too_narrow_for_sampling_is_found():
    architecture = Architecture(1, (1,), 1)
    weights = np.array([1e6, -0.3217e6, -1.01e-6, 1.0, 0.0])  # the slope is 1, but -0.01 at 0.3217
    verdict = prove(architecture, weights, np.array([1]), (-np.ones(1), np.ones(1)), 100_000)
    assert verdict.refuted and np.allclose(verdict.weak_points, 0.3217, atol=1e-6)


def test_running_out_of_boxes_is_no_proof():
    architecture = Architecture(2, (2,), 1)
    weights = np.array([3, 3, 0, 3, 3, 0, 1, -1, 1e-3, 0, 0.0])  # two units that cancel
    assert prove(architecture, weights, np.array([1, 0]), SQUARE, 1_000_000).proved
    assert prove(architecture, weights, np.array([1, 0]), SQUARE, 10)[:2] == (False, False)
