"""The manual's examples run, page by page, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from . import node_reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: title=\"(\S+)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)
EXAMPLES = [page for page in PAGES if re.search(r"^```(python|console)", page.read_text(), re.MULTILINE)]


@pytest.mark.parametrize("page", EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    """A block with a title is that file. Python blocks form one program, with `$ ` lines of console blocks in it."""
    program = ["import subprocess"]
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            (tmp_path / title).write_text(text)
        elif language == "python":
            program.append(text)
        elif language == "console":
            commands = re.findall(r"^\$ (.*)", text, re.MULTILINE)
            program += [f"subprocess.run({command!r}, shell=True, check=True)" for command in commands]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    (tmp_path / "page.py").write_text("\n".join(program))
    ended = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_node_reference_matches_the_code():
    assert node_reference.PAGE.read_text() == node_reference.page(), node_reference.__doc__
