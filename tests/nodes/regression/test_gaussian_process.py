import numpy as np
import pandas as pd
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

import optnet
from optnet.testing import check_node
from optnet_nodes.regression import GaussianProcess, RegressionProblem
from optnet_nodes.regression.gaussian_process import Refit
from optnet_nodes.regression.marginal_likelihood import likelihood, tuned
from optnet_nodes.regression.preparation import prepare


def rows(seed, count):
    frame = pd.DataFrame(np.random.default_rng(seed).random((count, 3)), columns=["a", "b", "idle"])
    return frame.assign(y=100 + np.sin(5 * frame.a) * frame.b)


@pytest.mark.parametrize(("kernel", "nu"), [("squared-exponential", None), ("matern-5/2", 2.5), ("matern-3/2", 1.5)])
def test_likelihood_and_gradient_match_scikit_learn(kernel, nu):
    rng = np.random.default_rng(0)
    x, y, lengths = rng.normal(size=(25, 3)), rng.normal(size=25), rng.uniform(0.5, 2, 3)
    peer = ConstantKernel(1.7) * (Matern(lengths, nu=nu) if nu else RBF(lengths)) + WhiteKernel(0.2)
    fitted = GaussianProcessRegressor(peer, alpha=0, optimizer=None).fit(x, y)
    expected, slopes = fitted.log_marginal_likelihood(peer.theta, eval_gradient=True)
    found = likelihood(np.log([*1 / lengths, 1.7, 0.2]), kernel, x, y)
    assert found.loss == pytest.approx(-expected - 25 * np.log(2 * np.pi) / 2)
    assert found.gradient == pytest.approx([*slopes[1:4], -slopes[0], -slopes[4]])
    covariance, derivatives = peer(x, eval_gradient=True)
    pulls = np.einsum("iks,k->is", derivatives, fitted.alpha_)[:, [1, 2, 3, 0, 4]] * [-1, -1, -1, 1, 1]
    assert found.root.T @ found.root == pytest.approx(pulls.T @ np.linalg.solve(covariance, pulls) / 2)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("count", "width"), [(80, 3), (15, 20)])
def test_tuning_comes_near_the_likelihood_that_scikit_learn_reaches(count, width):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, width))
    y = np.sin(x[:, 0]) + 0.5 * x[:, 1] + 0.1 * rng.normal(size=count)
    lengths = np.full(width, np.sqrt(width))
    peer = GaussianProcessRegressor(ConstantKernel() * RBF(lengths, (0.04, 1e4)) + WhiteKernel(0.1)).fit(x, y)
    found = tuned("squared-exponential", np.log([*1 / lengths, 1, 0.1]), x, y, 60)
    assert found.loss + count * np.log(2 * np.pi) / 2 < 2 - peer.log_marginal_likelihood_value_


def test_fitting_again_gives_the_same_model_for_less_work():
    frame = rows(0, 200).assign(y=lambda x: x.y + 0.05 * np.random.default_rng(1).normal(size=200))
    first, whole = (
        optnet.run(GaussianProcess(), data=part, target="y", test_fraction=0) for part in (frame[:160], frame)
    )
    training = prepare(RegressionProblem(data=frame, target="y", test_fraction=0)).training
    again = check_node(GaussianProcess(), Refit(training=training, learned=first), port="fit_again")
    assert again.model.predict(frame) == pytest.approx(whole.model.predict(frame), abs=0.01)
    assert again.work < whole.work / 2


def test_learns_each_target_and_ignores_an_idle_input():
    result = check_node(GaussianProcess(), data=rows(0, 100).assign(z=lambda x: x.b), target=["y", "z"])
    new = rows(1, 200)
    assert np.abs(result.model.predict(new) - new[["y", "b"]].to_numpy()).mean() < 2e-3
    assert result.model.posteriors[0].inverse_lengths[2] < 0.01


def test_few_centers_come_close_to_the_exact_posterior():
    frame, new = rows(0, 1200), rows(1, 200)
    frame["y"] += 0.2 * np.random.default_rng(2).normal(size=len(frame))
    nodes = (GaussianProcess(tuning_rows=150, max_centers=count) for count in (100, 1200))
    sparse, exact = (optnet.run(node, data=frame, target="y", test_fraction=0, seed=0).model for node in nodes)
    assert len(sparse.posteriors[0].centers) <= 100
    assert sparse.predict(new) == pytest.approx(exact.predict(new), abs=0.01)
    assert sparse.posteriors[0].noise == pytest.approx(0.2, rel=0.2)
