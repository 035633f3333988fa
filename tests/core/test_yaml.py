import re

import pytest

import optnet

from . import toys

GOOD = """\
nodes:
  relay: {type: Relay}
  scale:
    type: Scale
    factor: 2
connections:
  - relay.onward -> scale.apply
ports:
  apply: relay.apply
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("type: Scale", "type: Scael", "4: node scale: unknown node type or network 'Scael'; did you mean 'Scale'?"),
        ("type: Scale", "type: os.system", "4: node scale: unknown node type"),
        ("factor: 2", "facter: 2", "5: node scale: unknown setting 'facter'; did you mean 'factor'?"),
        ("factor: 2", "factor: two", "5: node scale: factor: input should be a valid number"),
        ("factor: 2", "factor: 2\n    factor: 3", "6: the key 'nodes.scale.factor' is repeated; it is first on line 5"),
        ("factor: 2", "factor: !!python/name:os.system", "5: the tag"),
        ("    type: Scale\n", "", "3: node scale: expected a node"),
        ("scale.apply", "scale.aply", "7: scale: unknown served port 'aply'; did you mean 'apply'?"),
        ("scale.apply", "scal.apply", "7: unknown node 'scal'; did you mean 'scale'?"),
        ("relay.onward -> scale.apply", "scale.apply -> relay.onward", "7: scale.apply is not a calling port"),
        ("->", "=>", "7: expected a connection 'caller.port -> server.port'"),
        ("ports:", "  - relay.onward -> relay.apply\nports:", "8: relay.onward takes one server"),
        ("  - relay.onward -> scale.apply\n", "", "2: relay.onward is not connected; it calls (Ask -> Answer)"),
        ("{type: Relay}", "{type: Relay", "3: not valid YAML"),
        ("ports:", "port:", "8: unknown key 'port'; did you mean 'ports'?"),
        ("apply: relay.apply", "apply: relay", "9: expected 'node.port'"),
        ("type: Scale\n    factor: 2", "type: net.yaml", "3: node scale: net.yaml includes itself"),
        ("type: Scale\n    factor: 2", "type: gone.yaml", "3: node scale: cannot read"),
        (
            "connections:\n  - relay.onward -> scale.apply",
            "  dice: Dice\nconnections:\n  - relay.onward -> dice.roll",
            "8: incompatible ports: relay.onward calls (Ask -> Answer) but dice.roll serves (Item -> Draw). "
            "Ports that fit: relay.apply, scale.apply",
        ),
    ],
)
def test_a_mistake_gets_its_file_line_and_remedy(tmp_path, old, new, message):
    (tmp_path / "net.yaml").write_text(GOOD.replace(old, new))
    with pytest.raises(optnet.InputError, match=re.escape(f"net.yaml:{message}")):
        optnet.load(tmp_path / "net.yaml")


def test_a_file_is_a_node_relative_to_the_file_that_names_it(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "inner.yaml").write_text(GOOD)
    outer = GOOD.replace("type: Scale\n    factor: 2", "type: parts/inner.yaml\n    scale.factor: 10")
    (tmp_path / "outer.yaml").write_text(outer)
    assert optnet.run(tmp_path / "outer.yaml", x=1).y == 12
    (tmp_path / "parts" / "inner.yaml").write_text(GOOD.replace("factor", "facter"))
    with pytest.raises(optnet.InputError, match=r"inner\.yaml:5: node scale\.scale: unknown setting"):
        optnet.load(tmp_path / "outer.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = GOOD.replace("factor: 2", "label: Zürich")
    (tmp_path / "net.yaml").write_bytes(f"---\n{text}\n".replace("\n", "\r\n").encode(encoding))
    assert optnet.load(tmp_path / "net.yaml").nodes["scale"].label == "Zürich"


@pytest.mark.parametrize("label", ["NO", "on", "007", "1.10", "1e3", "2027-01-02"])
def test_text_stays_as_it_was_typed(label):
    assert optnet.loads(GOOD.replace("factor: 2", f"label: {label}")).nodes["scale"].label == label


def test_anchors_and_merges():
    network = optnet.loads("nodes:\n  a: &base {type: Scale, factor: 2, label: a}\n  b: {<<: *base, label: b}")
    assert network.nodes["b"] == toys.Scale(factor=2, label="b")


def test_limits(tmp_path):
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    for text, complaint in [
        (bomb, "aliases expand"),
        ("[" * 5000, "nest"),
        ("#" * (17 << 20), "larger than"),
    ]:
        (tmp_path / "net.yaml").write_text(text)
        with pytest.raises(optnet.InputError, match=complaint):
            optnet.load(tmp_path / "net.yaml")
    (tmp_path / "0.yaml").write_text("nodes: {a: Scale}")
    for level in range(1, 40):
        (tmp_path / f"{level}.yaml").write_text(f"nodes: {{a: {level - 1}.yaml, b: {level - 1}.yaml}}")
    with pytest.raises(optnet.InputError, match="more than 100,000 nodes"):
        optnet.load(tmp_path / "39.yaml")
