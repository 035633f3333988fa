import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from hypothesis import given
from hypothesis import strategies as st

import optnet

from .toys import Answer, Ask, Dice, Draw, Item, Poll, Relay, Scale, farm

leaves = st.builds(
    lambda factor, label: (Scale(factor=factor, label=label), lambda x: factor * x),
    st.integers(-9, 9),
    st.text() | st.sampled_from(["NO", "007", "1e3", "null", "~", "a: b", "*a", "True", ".inf", "tRuE"]),
)


def relayed(inner):
    node, function = inner
    return Relay().connect(onward=node), lambda x: function(x) + 1


def polled(members):
    nodes = {f"voter{index}": node for index, (node, _) in enumerate(members)}
    network = optnet.Network(
        nodes={"poll": Poll(), **nodes},
        connections=[f"poll.voters -> {name}.apply" for name in nodes],
        ports={"apply": "poll.apply"},
    )
    return network, lambda x: sum(function(x) for _, function in members)


trees = st.recursive(
    leaves, lambda inner: inner.map(relayed) | st.lists(inner, min_size=1, max_size=3).map(polled), max_leaves=6
)


@given(trees, st.integers(-99, 99))
def test_any_wiring_computes_what_plain_functions_do(tree, x):
    node, function = tree
    assert optnet.run(node, x=x).y == function(x)


@given(trees.map(relayed))
def test_any_network_survives_yaml(tree):
    assert optnet.loads(tree[0].to_yaml()) == tree[0]


def test_nodes_and_networks_work_as_plain_objects():
    assert Scale(factor=2).apply(Ask(x=3)).y == 6
    assert Relay().connect(onward=Scale(factor=2)).apply(Ask(x=3)).y == 7


def test_a_function_becomes_a_node():
    @optnet.node
    def shift(ask: Ask, *, by: float = 1) -> Answer:
        return Answer(y=ask.x + by)

    assert optnet.run(Relay().connect(onward=shift(by=5)), x=1).y == 7
    assert optnet.run(shift(), x=1, by=3).y == 4


def test_a_nested_network_calls_outward():
    inner = optnet.Network(nodes={"relay": Relay()}, ports={"apply": "relay.apply", "outward": "relay.onward"})
    assert optnet.run(inner.connect(outward=Scale(factor=4)), x=1).y == 5
    with pytest.raises(optnet.InputError, match="'outward' is not connected"):
        optnet.run(inner, x=1)


def test_a_port_beside_another_finds_the_fast_path_where_there_is_one():
    class Shortcut(Relay):
        quickly = optnet.calls(Ask, Answer, beside="onward")

        def apply(self, ask: Ask) -> Answer:
            return (self.quickly if self.quickly.servers else self.onward)(ask)

    class Quick(Scale):
        @optnet.serves
        def quickly(self, ask: Ask) -> Answer:
            return Answer(y=-1)

    assert [optnet.run(Shortcut().connect(onward=server), x=3).y for server in (Scale(), Quick())] == [3, -1]


def test_replace_reaches_any_depth_and_leaves_the_original():
    network = Relay().connect(onward=Relay().connect(onward=Scale()))
    assert optnet.run(network.replace({"onward.onward.factor": 10}), x=1).y == 12
    assert optnet.run(network.replace({"onward.factor": 5, "onward": "Scale"}), x=1).y == 6
    assert optnet.run(network, x=1, onward={"onward": {"factor": 7}}).y == 9
    assert optnet.run(network, x=1).y == 3
    with pytest.raises(optnet.InputError, match=r"onward: onward: unknown setting 'facter'; did you mean 'factor'"):
        network.replace({"onward.onward.facter": 1})
    with pytest.raises(optnet.InputError, match="incompatible ports"):
        network.replace({"onward": Dice()})


def test_an_error_names_the_node_and_keeps_its_cause():
    with pytest.raises(optnet.NodeError, match=r"node work\.work failed in roll: ZeroDivisionError: item 2") as caught:
        optnet.run(farm(nested=True, failing=[2]))
    assert caught.value.path == "work.work"
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_reply_of_the_wrong_type_is_caught_where_it_is_made():
    @optnet.node
    def careless(item: Item) -> Draw:
        return None

    with pytest.raises(optnet.NodeError, match="returned NoneType, not Draw"):
        optnet.run(farm().replace({"work": careless()}))


def test_attempt_reports_failures_and_warnings_are_counted():
    result = optnet.run(farm(tolerant=True, failing=[0, 4]), count=6)
    assert len(result.values) == 4
    assert [cause[-6:] for cause in result.causes] == ["item 0", "item 4"]
    assert result.warnings == ("rolled in group 1", "rolled in group 2 (2 times)", "rolled in group 0")


def test_every_call_has_its_own_stream_and_the_drawn_seed_repeats_it():
    first = optnet.run(farm(), count=50, rounds=4)
    assert len(set(first.values)) == 200
    assert optnet.run(farm(), count=50, rounds=4, seed=first.seed) == first
    assert not set(optnet.run(farm(), count=50, rounds=4, seed=first.seed + 1).values) & set(first.values)


def test_runs_in_threads_disturb_nothing():
    def outside():
        return random.getstate(), np.random.get_state()[1].tolist(), threadpoolctl.threadpool_info()

    before = outside()
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: optnet.run(farm(seconds=0.002), seed=seed), range(4)))
    assert outside() == before
    assert together == [optnet.run(farm(), seed=seed) for seed in range(4)]


def test_limits_on_nesting_and_call_depth():
    node = Scale()
    for _ in range(64):
        node = Relay().connect(onward=node)
    assert optnet.run(optnet.loads(node.to_yaml()), x=0).y == 64
    with pytest.raises(optnet.InputError, match="nest more than 64"):
        Relay().connect(onward=node)
    for kind, port in ((Relay, "onward"), (Poll, "voters")):
        loop = optnet.Network(nodes={"a": kind()}, connections=[f"a.{port} -> a.apply"], ports={"apply": "a.apply"})
        with pytest.raises(optnet.InputError, match="calls nest more than"):
            optnet.run(loop, x=0)
