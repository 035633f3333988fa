import itertools
import random

import numpy as np
import pytest

import optnet
from optnet.testing import check_node

from .toys import Answer, Ask, farm

counter = itertools.count()


class Basket(optnet.Message):
    items: list[object]


def stateful(ask: Ask) -> Answer:
    """Counts its calls."""
    return Answer(y=next(counter))


def unseeded(ask: Ask) -> Answer:
    """Draws from the global generator."""
    return Answer(y=0 * random.random())


def undocumented(ask: Ask) -> Answer:
    return Answer(y=0)


def greedy(basket: Basket) -> Answer:
    """Eats from its request."""
    return Answer(y=basket.items.pop())


def unsavable(ask: Ask) -> Basket:
    """Replies with a foreign object."""
    return Basket(items=[np.random.default_rng])


def test_a_sound_network_passes():
    assert len(check_node(farm(), count=3).values) == 3


@pytest.mark.parametrize(
    ("function", "breach"),
    [
        (stateful, "two different replies"),
        (unseeded, "global generator"),
        (undocumented, "no docstring"),
        (greedy, "changes its request"),
        (unsavable, "cannot be saved"),
    ],
)
def test_each_breach_is_named(function, breach):
    with pytest.raises(AssertionError, match=breach):
        check_node(optnet.node(function)(), **({"items": [1, 2]} if function is greedy else {"x": 1}))
