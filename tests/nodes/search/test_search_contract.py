"""What every search node promises."""

import itertools
import time

import numpy as np
import pytest

import optnet
from optnet.runtime.context import current
from optnet.testing import check_node
from optnet_nodes.search import (
    CMAES,
    OSGA,
    BinarySpace,
    BoxSpace,
    Candidates,
    Exhaustive,
    PermutationSpace,
    RandomSearch,
    Scores,
    SearchRequest,
)
from tests.nodes.search.problems import BITS, METHODS, SPACES, WEIGHTS, cube, linear, sphere, watched

every_method = pytest.mark.parametrize("method", METHODS)
TEN_BITS = BinarySpace(size=10)


class LinearScores(optnet.Node):
    """Scores candidates by a weighted sum."""

    @optnet.serves
    def evaluate(self, candidates: Candidates) -> Scores:
        scores = linear(candidates.values)
        return Scores(values=scores, objectives=np.column_stack((scores, candidates.values.sum(axis=1))))


@every_method
def test_passes_the_node_check(method):
    network = method(budget={"evaluations": 30}).connect(evaluate=LinearScores())
    assert check_node(network, space={"size": 10}).evaluations == 30


@every_method
@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_asks_once_for_valid_candidates_and_reports_the_best(method, space):
    result, batches = watched(method(), linear, space, budget={"evaluations": 25}, keep=5)
    asked = np.concatenate(batches)
    assert (space.admit(asked) == asked).all()
    assert len(np.unique(asked, axis=0)) == len(asked) == result.evaluations == 25
    assert result.stop_reason == "evaluations"
    assert result.leaders.scores == pytest.approx(np.sort(linear(asked))[:5])
    assert linear(result.leaders.values) == pytest.approx(result.leaders.scores)
    assert (result.best == result.leaders.values[0]).all()
    assert (result.history.evaluations[-1], result.history.best[-1]) == (25, result.score)


@every_method
@pytest.mark.parametrize(
    "space",
    [BinarySpace(size=1), BinarySpace(size=3, max_ones=0), PermutationSpace(size=1), BoxSpace(low=[2], high=[2])],
)
def test_ends_on_a_tiny_space(method, space):
    result, _ = watched(method(), linear, space)
    assert (result.evaluations, result.stop_reason) == (space.count(), "exhausted")


@every_method
@pytest.mark.parametrize("space", SPACES, ids=lambda space: type(space).__name__)
def test_tries_the_starts_first(method, space):
    starts = space.sample(2, np.random.default_rng(1))
    _, batches = watched(method(), linear, space, starts=starts.tolist(), budget={"evaluations": 14})
    assert (np.concatenate(batches)[:2] == starts).all()


@every_method
def test_work_budget_holds_when_one_candidate_is_dear(method):
    result, batches = watched(method(), linear, BITS, work=3e6, budget={"work": 6.1e7})
    assert (result.evaluations, result.work, result.stop_reason) == (20, 6e7, "work")
    assert len(batches[0]) == 1


def test_a_known_cost_lets_the_starts_go_together():
    starts = BITS.sample(12, np.random.default_rng(0))
    result, batches = watched(OSGA(), linear, BITS, work=10, starts=starts, work_each=10, budget={"work": 400})
    assert (len(batches[0]), result.work) == (12, 400)


@pytest.mark.parametrize(
    ("given", "space"),
    [
        ([(0, 1), (2, 3)], BoxSpace(low=[0, 2], high=[1, 3])),
        ({"low": [0], "high": [1]}, BoxSpace(low=[0], high=[1])),
        ({"size": 3}, BinarySpace(size=3)),
        ({"type": "PermutationSpace", "size": 3}, PermutationSpace(size=3)),
    ],
)
def test_a_space_can_be_plain_data(given, space):
    assert SearchRequest(space=given).space == space


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([(2, 1)], "no value from low 2"),
        ((0, 1), "pair for each"),
        ([(0, None)], "finite"),
        ({"type": "Box"}, "BoxSpace"),
    ],
)
def test_a_wrong_space_is_named(given, message):
    with pytest.raises(optnet.InputError, match=message):
        OSGA().minimize(sum, given)


def test_work_budget_holds_when_the_first_candidate_is_free():
    def dearer_with_size(rows):
        return Scores(values=linear(rows), work=1e6 * rows.sum())

    result, _ = watched(Exhaustive(), dearer_with_size, BITS, budget={"work": 1e7})
    assert 9e6 <= result.work <= 1e7
    assert "budget.work" in result.warnings[0]


@pytest.mark.parametrize("method", [method for method in METHODS if method is not Exhaustive])
def test_stagnation_counts_from_the_last_improvement(method):
    result, _ = watched(method(), lambda rows: np.zeros(len(rows)), BITS, budget={"stagnation": 12})
    assert (result.evaluations, result.stop_reason) == (13, "stagnation")


@every_method
def test_time_budget_ends_the_search(method):
    def slow(rows):
        time.sleep(0.004 * len(rows))
        return linear(rows)

    result, _ = watched(method(), slow, BITS, budget={"seconds": 0.03})
    assert result.stop_reason == "seconds"
    assert result.evaluations <= 9


def test_the_nodes_limits_override_the_requests_one_by_one():
    node = RandomSearch(budget={"evaluations": 70})
    assert watched(node, linear, BITS, budget={"evaluations": 5})[0].evaluations == 70
    assert watched(node, linear, BITS, work=1, budget={"work": 9})[0].evaluations == 9


@every_method
def test_failures_never_win_and_are_counted_by_cause(method):
    def fragile(rows):
        if rows[:, 4].any():
            raise ArithmeticError("bit 4 is set")
        return np.where(rows[:, 5], np.nan, linear(rows))

    result, batches = watched(method(), fragile, TEN_BITS, budget={"evaluations": 30})
    asked = np.unique(np.concatenate(batches), axis=0)
    raised, undefined = asked[:, 4], asked[:, 5] & ~asked[:, 4]
    assert result.evaluations == len(asked)
    assert result.score == pytest.approx(linear(asked[~raised & ~undefined]).min())
    assert sum(count for cause, count in result.failures.items() if "bit 4 is set" in cause) == raised.sum() > 0
    assert result.failures.get("its score is NaN", 0) == undefined.sum()
    assert any("ArithmeticError" in warning for warning in result.warnings)


@every_method
def test_fails_when_every_candidate_does(method):
    with pytest.raises(optnet.NodeError, match=r"all 10 candidates failed.*division by zero") as raised:
        watched(method(), lambda rows: 1 / 0, TEN_BITS, budget={"evaluations": 10})
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_causes_come_from_the_reply_and_stay_few():
    def numbered(rows):
        causes = {row: f"no {rows[row].tobytes().hex()}" for row in range(len(rows))}
        return Scores(values=np.where(rows.any(axis=1), np.nan, 0), causes=causes)

    result, _ = watched(Exhaustive(), numbered, TEN_BITS)
    assert (len(result.failures), result.failures["other causes"]) == (11, 1013)


@every_method
def test_an_input_error_surfaces_at_once(method):
    calls = []

    def refusing(rows):
        calls.append(rows)
        raise optnet.InputError("the target is constant")

    with pytest.raises(optnet.InputError, match="the target is constant"):
        watched(method(), refusing, TEN_BITS)
    assert len(calls) == 1


@every_method
def test_an_interrupt_returns_the_best_so_far(method):
    seen = []

    def interrupting(candidate):
        seen.append(candidate @ WEIGHTS)
        current().run.stopping = len(seen) >= 5
        return seen[-1]

    result = method().minimize(interrupting, BITS, seed=0, jobs=1)
    assert (result.stop_reason, result.failures, result.score) == ("interrupted", {}, min(seen))
    assert result.evaluations == len(seen) == 5


def test_offers_its_best_in_case_the_next_batch_is_too_slow():
    offered = []

    def slow(rows):
        offered.append(current().run.best)
        time.sleep(0.25 * (len(offered) == 1))
        return linear(rows)

    _, batches = watched(OSGA(max_generations=1), slow, BITS)
    assert offered[1].score == linear(batches[0]).min()


def test_dear_candidates_go_in_short_batches():
    _, batches = watched(Exhaustive(), linear, TEN_BITS, work=1e5)
    assert max(map(len, batches)) == 128


def test_an_infinite_score_is_no_failure_and_no_answer():
    result, _ = watched(OSGA(), lambda rows: np.full(len(rows), np.inf), TEN_BITS)
    assert not result.failures
    assert not result.acceptable()


def test_front_equals_brute_force():
    rows = np.array(list(itertools.product([False, True], repeat=10)))
    points = np.column_stack((linear(rows), rows.sum(axis=1)))
    front = [point for point in points if not ((points <= point).all(axis=1) & (points < point).any(axis=1)).any()]
    result = optnet.run(Exhaustive().connect(evaluate=LinearScores()), space=TEN_BITS, jobs=1)
    assert result.front.objectives == pytest.approx(np.array(sorted(map(list, front))))
    assert linear(result.front.values) == pytest.approx(result.front.scores)


def test_history_and_front_stay_bounded():
    def ever_better(rows):
        return Scores(values=-rows[:, 0], objectives=np.column_stack((rows[:, 0], -rows[:, 0])))

    space = BoxSpace(low=[0], high=[2999], kinds=("integer",))
    result, _ = watched(Exhaustive(budget={"stagnation": 2}), ever_better, space)
    assert 256 <= len(result.history.best) <= 514
    assert 200 <= len(result.front.scores) <= 1000
    assert result.front.objectives[[0, -1], 0].tolist() == [0, 2999]


@pytest.mark.parametrize(
    ("reply", "message"),
    [(Scores(values=[1.0]), "scores of shape"), (Scores(values=np.ones(3), objectives=np.ones(3)), "objectives")],
)
def test_a_misshapen_reply_is_refused(reply, message):
    with pytest.raises(optnet.InputError, match=message):
        watched(RandomSearch(), lambda rows: reply, BITS, budget={"evaluations": 3})


def test_minimize_takes_a_plain_function_that_may_change_its_argument():
    def spoiling(point):
        point -= 0.3
        return point @ point

    plain = CMAES(restarts=0).minimize(spoiling, cube(2), seed=1, jobs=1)
    assert plain.best == pytest.approx([0.3, 0.3], abs=1e-7)
    assert plain.evaluations == CMAES(restarts=0).minimize(sphere, cube(2), vectorized=True, seed=1).evaluations


@pytest.mark.parametrize(
    ("function", "starts", "message"),
    [
        (lambda point: None, None, "must return numbers, not None"),
        (lambda point: np.ones((2, 2)), None, "one number"),
        (sum, [1, 2, 3], "row of 2 numbers"),
        (sum, [1, 9], "dimension 1 must be a number from -3 to 3, not 9"),
        (sum, [1, np.nan], "not nan"),
    ],
)
def test_minimize_names_the_mistake(function, starts, message):
    with pytest.raises(optnet.InputError, match=message):
        OSGA().minimize(function, cube(2), starts=starts, jobs=1)


def test_subject_comes_back_unchanged():
    subject, seen = object(), set()

    def evaluate(candidates: Candidates) -> Scores:
        seen.add(candidates.subject)
        return Scores(values=linear(candidates.values))

    optnet.run(OSGA().connect(evaluate=evaluate), SearchRequest(space=TEN_BITS, subject=subject), jobs=1)
    assert seen == {subject}
