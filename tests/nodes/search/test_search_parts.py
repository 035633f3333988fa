"""Spaces, operators and the table of scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from optnet_nodes.search import BinarySpace, BoxSpace, PermutationSpace, operators
from optnet_nodes.search.contract import flipped
from optnet_nodes.search.genetic import OPERATORS
from optnet_nodes.search.table import ScoreTable, keys_of, keys_of_flips
from tests.nodes.search.problems import GRID, SPACES

seeds = st.integers(0, 2**32)
dimensions = st.tuples(st.floats(-50, 50), st.floats(1, 50), st.sampled_from(["real", "integer", "categorical"]))
spaces = st.one_of(
    st.builds(BinarySpace, size=st.integers(1, 70), max_ones=st.none() | st.integers(0, 80)),
    st.builds(PermutationSpace, size=st.integers(1, 20)),
    st.lists(dimensions, min_size=1, max_size=5).map(
        lambda axes: BoxSpace(
            low=[low for low, _, _ in axes],
            high=[low + width for low, width, _ in axes],
            kinds=[kind for _, _, kind in axes],
        )
    ),
)


@given(spaces, seeds)
def test_every_operator_keeps_candidates_in_their_space(space, seed):
    rng = np.random.default_rng(seed)
    mothers, fathers = space.sample(30, rng), space.sample(30, rng)
    for role, parents in (("crossover", (mothers, fathers)), ("mutation", (mothers,))):
        for name in OPERATORS[role][type(space)]:
            operator = getattr(operators, name.replace("-", "_"))
            children = space.repair(operator(*map(np.copy, parents), space, rng), rng)
            assert children.dtype == mothers.dtype
            assert (space.admit(children) == children).all()


@given(spaces, seeds)
def test_unit_cube_round_trip(space, seed):
    rows = space.sample(10, np.random.default_rng(seed))
    assert np.allclose(space.from_unit(space.to_unit(rows)), rows)


@pytest.mark.parametrize("space", SPACES)
def test_batches_list_the_whole_space_once(space):
    rows = space.admit(np.concatenate(list(space.batches(100))))
    assert len(rows) == len(np.unique(rows, axis=0)) == len(np.unique(keys_of(rows))) == space.count()


def test_the_end_values_of_an_integer_are_as_likely_as_the_others():
    levels = GRID.sample(20_000, np.random.default_rng(0))[:, 1].astype(int)
    assert np.bincount(levels) / 20_000 == pytest.approx([0.2] * 5, abs=0.01)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"low": [0, 0], "high": [1]}, "same length"),
        ({"low": [2], "high": [1]}, "no value from low 2 to high 1"),
        ({"low": [0.2], "high": [0.8], "kinds": ["integer"]}, "no whole number"),
        ({"low": [0], "high": [np.inf]}, "finite"),
        ({"low": [0], "high": [1], "kinds": ["real"] * 2}, "2 entries for 1"),
    ],
)
def test_a_wrong_box_is_refused(fields, message):
    with pytest.raises(ValueError, match=message):
        BoxSpace(**fields)


def test_add_drop_swap_makes_each_change_equally_often():
    before = np.tile(np.arange(200) < 3, (9000, 1))
    after = operators.add_drop_swap(before.copy(), BinarySpace(size=200), np.random.default_rng(0))
    changes = 2 * (after & ~before).sum(axis=1) + (before & ~after).sum(axis=1)
    assert np.bincount(changes) / 9000 == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3], abs=0.02)


def test_order_crossover_gives_the_textbook_child():
    mother, father = np.arange(9)[None], np.array([[3, 4, 1, 0, 7, 6, 5, 8, 2]])
    child = operators._order_crossover(mother, father, np.array([[3, 6]]))
    assert child.tolist() == [[1, 0, 7, 3, 4, 5, 6, 8, 2]]


@given(st.integers(0, 7), st.integers(0, 7))
def test_a_moved_item_is_where_a_list_would_put_it(source, target):
    expected = list(range(8))
    expected.insert(target, expected.pop(source))
    assert operators.moved_items(np.arange(8)[None], np.array([[source]]), np.array([[target]])).tolist() == [expected]


@given(seeds)
def test_flips_hash_as_their_rows_do(seed):
    rng = np.random.default_rng(seed)
    around, positions = rng.random(40) < 0.5, rng.permutation(40).reshape(20, 2)
    positions[::2, 1] = -1
    rows = flipped(around, positions)
    assert (rows ^ around).sum(axis=1).tolist() == [1, 2] * 10
    assert (keys_of_flips(around, positions) == keys_of(rows)).all()


@given(seeds)
def test_table_remembers_the_latest_candidates_in_bounded_memory(seed):
    rng, table, last_seen, count = np.random.default_rng(seed), ScoreTable(remembered=6000), {}, 0
    for _ in range(15):
        numbers = rng.integers(30_000, size=rng.integers(4000))
        slots, fresh = table.claim(keys_of(numbers[:, None]))
        table.figures[slots[fresh], 0] = numbers[fresh]
        assert (table.figures[slots, 0] == numbers).all()
        assert len(set(numbers[fresh])) == len(fresh)
        assert all(count - last_seen.get(number, -np.inf) > 6000 for number in numbers[fresh].tolist())
        last_seen |= dict.fromkeys(numbers.tolist(), count)
        count += len(numbers)
    assert len(table.figures) <= 32_768
