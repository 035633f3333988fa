"""Forest tuning against Optuna, and the nested network"""

from functools import partial

import numpy as np
import pandas as pd

import optnet
from optnet_nodes import RegressionProblem
from optnet_nodes.regression.preparation import prepare

from .harness import Figures, timed, verdict
from .regression_problems import published

PEERS = ["optuna", "scikit-learn"]
SPLITS = 5


def run(data):
    yield against_optuna(data)
    yield nested()


def tuned_by_optuna(x, y, seed):
    import optuna
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.model_selection import KFold, cross_val_score

    def error(trial):
        forest = RandomForestRegressor(
            n_estimators=trial.suggest_int("n_estimators", 20, 200),
            max_samples=trial.suggest_float("max_samples", 0.1, 1),
            max_features=trial.suggest_float("max_features", 0.1, 1),
            random_state=seed,
        )
        folds = KFold(3, shuffle=True, random_state=seed)
        return -cross_val_score(forest, x, y, cv=folds, scoring="neg_mean_absolute_error").mean()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(error, n_trials=30)
    return RandomForestRegressor(**study.best_params, random_state=seed).fit(x, y)


def against_optuna(data):
    table, target, _ = published(data, "Concrete_Data.csv")
    optnet.run("RandomForest", data=table, target=target, trees=2, jobs=1)
    runs = []
    for seed in range(SPLITS):
        problem = RegressionProblem(data=table, target=target, split_seed=seed)
        seconds, result = timed(partial(optnet.run, "forest-tuning", problem, seed=seed, jobs=1))
        training, test = prepare(problem)[:2]
        peer_seconds, forest = timed(partial(tuned_by_optuna, training.x, training.y[:, 0], seed))
        peer_error = np.abs(forest.predict(training.encoding.encode(*test)) - result.holdout.measured[:, 0]).mean()
        runs.append([peer_seconds, seconds, peer_error, result.test_mae, result.baselines["untuned"]])
    peer_seconds, seconds, peer_error, error, untuned = np.mean(runs, axis=0)
    return Figures(
        "Against Optuna",
        f"Concrete, means over {SPLITS} identical 80/20 splits. Optuna's TPE runs 30 trials of 3-fold cross-validation "
        "on scikit-learn's forest (20 to 200 trees, shares of rows and columns from 0.1 to 1) and fits the best. "
        f"optnet's time also includes the untuned forest, whose test MAE is {untuned:.4g}, and the refit on all rows.",
        ["", "Optuna", "forest-tuning", "Optuna / optnet", "Target", ""],
        [
            ["Seconds", peer_seconds, seconds, peer_seconds / seconds, "8x", verdict(peer_seconds >= 8 * seconds)],
            ["Test MAE", peer_error, error, peer_error / error, "within 1%", verdict(error <= 1.01 * peer_error)],
        ],
    )


def nested():
    from sklearn.datasets import make_friedman1

    x, y = make_friedman1(500, 12, noise=1, random_state=0)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    rows = []
    for regressor in "OLS", "RandomForest", "forest-tuning", "SklearnRegressor":
        work = partial(optnet.run, "feature-selection", data=frame, target="y", regressor=regressor, seed=0, jobs=1)
        seconds, result = timed(work)
        errors = [result.test_mae, result.baselines["untuned"]]
        rows.append(
            [regressor, seconds, result.evaluations, " ".join(result.features), *errors, verdict(seconds <= 60)]
        )
    return Figures(
        "Swapping the regressor",
        "`feature-selection regressor=...` on Friedman's first problem: 500 rows and 12 columns, of which x0 to x4 "
        "matter. With `forest-tuning` this is the paper's Figure 4. `SklearnRegressor` is gradient boosting.",
        ["Regressor", "Seconds", "Subsets", "Features", "Test MAE", "With all features", "Within a minute"],
        rows,
    )
