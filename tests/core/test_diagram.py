import re
from itertools import combinations
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet.report.diagram import mermaid, panels, svg
from optnet.report.placement import MAX_DRAWN_NODES, place

SVG = "{http://www.w3.org/2000/svg}"


class Ask(optnet.Message):
    x: float = 0


class Courier(optnet.Node):
    """Passes a request on."""

    onward = optnet.calls(Ask, Ask, many=True, optional=True)
    quick = optnet.calls(Ask, Ask, beside="onward")

    @optnet.serves
    def apply(self, ask: Ask) -> Ask:
        return ask


def nested(name="inner"):
    inner = optnet.Network(
        nodes={"a": Courier(), "b": Courier()},
        connections=["a.onward -> b.apply"],
        ports={"enter": "a.apply", "leave": "b.onward"},
    )
    return optnet.Network(
        nodes={"first": Courier(), name: inner, "last": Courier()},
        connections=[f"first.onward -> {name}.enter", f"{name}.leave -> last.apply"],
        ports={"go": "first.apply"},
    )


def texts(image):
    return [element.text for element in ElementTree.fromstring(image).iter(f"{SVG}text")]


def test_nested_nodes_ports_calls_and_time_are_drawn():
    drawn = texts(svg(nested(), {"first": (1, 2.5), "inner.b": (12_000, 0.0034)}))
    assert {"first", "inner", "a", "b", "last", "Courier", "go", "enter", "leave", "onward", "apply"} <= set(drawn)
    assert [text for text in drawn if "call" in text] == [
        "1 call, 2.5 s",
        "not called",
        "12,000 calls, 3.4 ms",
        "not called",
    ]


def test_on_a_page_a_large_network_has_a_picture_for_each_nested_one():
    usage = {"left.first": (1, 2), "left.inner.b": (2, 3)}
    assert len(panels(nested(), usage)) == 1
    large = optnet.Network(nodes={name: nested() for name in ["left", "middle", "right"]})
    pictures = {drawn[0]: drawn for drawn in (texts(image) for image, _ in panels(large, usage))}
    assert list(pictures) == ["network", "left", "middle", "right", "left.inner", "middle.inner", "right.inner"]
    assert "3 calls, 5 s" in pictures["network"]
    assert "2 calls, 3 s" in pictures["left.inner"]


def test_a_lone_node_is_drawn():
    assert "3 calls, 1 s" in texts(svg(Courier(), {"Courier": (3, 1)}))
    assert 'np0(["apply"]) --> n' in mermaid(Courier())


def test_mermaid_connects_through_the_ports_of_a_subgraph():
    assert mermaid(nested()).splitlines() == [
        "flowchart LR",
        '  np0(["go"])',
        '  n_0["first<br>Courier"]',
        '  subgraph n_1["inner"]',
        '    n_1p0(["enter"])',
        '    n_1p1(["leave"])',
        '    n_1_0["a<br>Courier"]',
        '    n_1_1["b<br>Courier"]',
        '    n_1p0 -->|"apply"| n_1_0',
        '    n_1_1 -->|"onward"| n_1p1',
        '    n_1_0 -->|"onward → apply"| n_1_1',
        "  end",
        '  n_2["last<br>Courier"]',
        '  np0 -->|"apply"| n_0',
        '  n_0 -->|"onward → enter"| n_1p0',
        '  n_1p1 -->|"leave → apply"| n_2',
    ]


def test_a_fast_path_is_dashed_where_it_is_served():
    class Quick(optnet.Node):
        @optnet.serves
        def apply(self, ask: Ask) -> Ask:
            return ask

        @optnet.serves
        def quick(self, ask: Ask) -> Ask:
            return ask

    network = Courier().connect(onward=Quick())
    assert '-.->|"quick"|' in mermaid(network)
    assert (svg(network).count("dasharray"), svg(nested()).count("dasharray")) == (1, 0)


def test_names_stay_text():
    name = '<b&"`*_x_]#1;\x01'
    assert name.replace("\x01", " ") in texts(svg(nested(name)))
    label = re.search(r'subgraph n_1\["([\w#;]*)"\]\n', mermaid(nested(name)))[1]
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == name


def test_a_huge_network_is_cut_short_and_says_so():
    drawn = texts(svg(optnet.Network(nodes={f"n{number}": Courier() for number in range(1000)})))
    assert drawn.count("Courier") == MAX_DRAWN_NODES
    assert "1,000 nodes, 700 not drawn" in drawn


@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=12), st.sets(st.integers(0, 7), max_size=2))
def test_boxes_never_overlap_and_wires_skip_no_column(pairs, exposed):
    network = optnet.Network(
        nodes={f"n{number}": Courier() for number in range(8)} | {"deep": nested()},
        connections=[f"n{caller}.onward -> n{server}.apply" for caller, server in sorted(pairs)],
        ports={f"p{number}": f"n{number}.apply" for number in exposed},
    )
    box = place(network, {})
    assert all(
        inner.x + inner.width < box.width and inner.y + inner.height < box.height for inner in box.inner.values()
    )
    for one, other in combinations(sorted(box.inner.values(), key=lambda inner: (inner.x, inner.y)), 2):
        assert one.x + one.width < other.x or one.y + one.height < other.y
    assert len(box.wires) == len(pairs)
    assert all(abs(box.inner[wire.caller[0]].column - box.inner[wire.server[0]].column) <= 1 for wire in box.wires)
