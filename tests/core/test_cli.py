import json
import os
import subprocess
import sys

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import optnet
from optnet import cli, registry
from optnet.documents import parse_document, read_document
from optnet.inputs import parse_pairs
from optnet.report.text import csv_text

from .toys import Scale, farm


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder, and gives its status and both streams."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "farm.yaml").write_text(farm().to_yaml())

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["optnet", *arguments])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return run


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True, **options).stdout


def test_json_is_all_that_is_printed_and_is_what_the_folder_holds(shell, tmp_path):
    status, out, _ = shell("run", "farm.yaml", "count=3", "--seed", "4", "--json")
    (folder,) = (tmp_path / "runs").iterdir()
    assert status == 0
    assert json.loads(out) == json.loads((folder / "result.json").read_text())
    assert json.loads(out) == optnet.run(farm(), count=3, seed=4).to_json() == optnet.restore(folder).to_json()
    assert optnet.load(folder / "network.yaml") == farm()
    assert (folder / "values.csv").read_text().splitlines()[1].startswith("'=1+1,0.")
    assert (folder / "report.html").stat().st_size > 0


def test_the_summary_shows_warnings_and_where_the_report_is(shell):
    status, out, _ = shell("run", "farm.yaml", "--out", "here")
    assert status == 0
    assert "Warning: rolled in group 0 (3 times)" in out
    assert os.path.join("here", "report.html") in out  # noqa: PTH118


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("run farm.yaml count=0", 1, ""),
        ("run farm.yaml work.failing=[1]", 1, "node work failed in roll: ZeroDivisionError"),
        ("run farm.yaml cuont=1", 2, "did you mean 'count'"),
        ("run farm.yaml count=many", 2, "count: input should be a valid integer"),
        ("run farm.yaml count", 2, "expected NAME=VALUE"),
        ("run farm.yaml count=1 count=2", 2, "given twice"),
        ("run farm.yaml work.failing=[1", 2, "not valid YAML"),
        ("run farm.yaml work=Scale", 2, "incompatible ports"),
        ("run farm.yaml --jobs 0", 2, "jobs must be"),
        ("run farm.yaml --out .", 2, "is not empty"),
        ("run farm.yaml --nodes gone.py", 2, "is not a Python file"),
        ("run feature-selektion", 2, "did you mean 'feature-selection'"),
        ("run Scale", 2, "the request field 'x' is required"),
        ("resume .", 2, "is not a run folder"),
        ("predict . table.csv", 2, "holds no saved result"),
        ("new OLS", 2, "unknown network"),
        ("check gone.yaml", 2, "cannot read gone.yaml"),
    ],
)
def test_exit_statuses_and_messages(shell, tmp_path, arguments, status, message):
    code, _, err = shell(*arguments.split())
    assert code == status
    assert message in err
    assert status != 2 or not list(tmp_path.glob("runs/*"))


def test_values_are_yaml_only_where_they_look_it():
    pairs = parse_pairs(["a=[x, 1]", "b={k: v}", "c=load: MPa # raw", "d=1e-3", "e=null", "f='null'", "g=a=b"])
    assert list(pairs.values()) == [["x", 1], {"k": "v"}, "load: MPa # raw", 0.001, None, "null", "a=b"]
    assert Scale(**parse_pairs(["label=007"])).label == "007"


def test_users_text_stays_text(shell):
    assert csv_text(optnet.Grid(["@name"], [["-2+3"], [-2], [" =A1"]])) == "'@name\n'-2+3\n-2\n' =A1\n"

    err = shell("run", "farm.yaml", "work=\x1b[2J[red].yaml")[2]
    assert "\x1b" not in err
    assert "[red]" in err


@pytest.mark.parametrize("name", sorted(registry.network_files()))
def test_every_library_network_can_be_copied_checked_shown_and_drawn(shell, tmp_path, name):
    (tmp_path / "copy.yaml").write_text(shell("new", name)[1])
    assert optnet.load("copy.yaml") == optnet.load(name) == optnet.loads(optnet.load(name).to_yaml())
    assert "is valid" in shell("check", "copy.yaml")[1]
    assert "request field" in shell("show", name)[1]
    assert shell("draw", name)[1].startswith("<svg")
    assert shell("draw", name, "--format", "mermaid")[1].startswith("flowchart")


def test_list_and_show_read_the_code(shell):
    assert {"OSGA", "qos-routing", "Scale"} <= set(shell("list")[1].split())
    assert "What to multiply by." in shell("show", "Scale")[1]


def test_the_schema_accepts_the_library_and_catches_mistakes(shell):
    validator = jsonschema.Draft202012Validator(json.loads(shell("schema")[1]))
    for file in registry.network_files().values():
        validator.validate(read_document(file).value)
    for node in ["{type: OSGA, populaton_size: 9}", "{type: OSGA, population_size: many}", "{type: OSGAA}"]:
        assert not validator.is_valid(parse_document(f"nodes: {{a: {node}}}", "").value)


def test_help_imports_nothing_heavy():
    probe = "import sys, atexit; atexit.register(lambda: print(*sys.modules)); from optnet.cli import main; main()"
    assert not {"sklearn", "numba", "numpy", "pydantic"} & set(python("-c", probe, "--help").split())


def test_an_installed_plug_in_brings_nodes_and_networks(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    (source / "doubling").mkdir(parents=True)
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "doubling"\nversion = "1"\n'
        '[project.entry-points."optnet.nodes"]\nDouble = "doubling:Double"\n'
        '[project.entry-points."optnet.networks"]\ndoubling = "doubling"\n'
    )
    (source / "doubling" / "__init__.py").write_text(
        "import optnet\n"
        "class Number(optnet.Message):\n    x: float\n"
        "class Double(optnet.Node):\n"
        "    @optnet.serves\n    def apply(self, number: Number) -> Number:\n        return Number(x=2 * number.x)\n"
    )
    (source / "doubling" / "twice.yaml").write_text("nodes: {double: {type: Double}}\nports: {apply: double.apply}\n")
    python("-m", "hatchling", "build", "--target", "wheel", cwd=source)
    python("-m", "zipfile", "--extract", *(source / "dist").iterdir(), site)
    installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert json.loads(python("-m", "optnet", "run", "twice", "x=4", "--json", "--out", "run", **installed)) == {"x": 8}
    assert json.loads(python("-m", "optnet", "resume", "run", "--json", **installed)) == {"x": 8}


@given(st.lists(st.tuples(st.floats(), st.integers()), min_size=1))
def test_numbers_in_a_csv_read_back_exactly(rows):
    lines = [line.split(",") for line in csv_text(optnet.Grid(["x", "n"], rows)).splitlines()[1:]]
    np.testing.assert_equal([(float(x or "nan"), int(n)) for x, n in lines], rows)


def test_output_to_a_file_is_utf_8_whatever_the_locale(tmp_path):
    (tmp_path / "net.yaml").write_text("nodes: {größe: OLS}", encoding="utf-8")
    legacy = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.check_output([sys.executable, "-m", "optnet", "draw", tmp_path / "net.yaml"], env=legacy)
    assert "größe" in printed.decode()
