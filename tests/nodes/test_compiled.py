import os
import subprocess
import sys

import pytest


def test_the_cache_is_used_and_follows_a_callee_in_another_file(tmp_path):
    header = "import numpy as np\nfrom optnet_nodes.compiled import kernel\n"
    (tmp_path / "caller.py").write_text(
        f"{header}from callee import inner\n@kernel\ndef outer(): return np.full(2, inner())\n"
    )

    def answer(value):
        (tmp_path / "callee.py").write_text(f"{header}@kernel\ndef inner(): return {value}\n")
        probe = "from caller import outer; print(outer().sum(), outer.stats.cache_hits.total())"
        return subprocess.check_output([sys.executable, "-B", "-c", probe], cwd=tmp_path, text=True).split()

    assert [answer(1), answer(1), answer(2)] == [["2", "0"], ["2", "1"], ["4", "0"]]


def test_a_cache_file_that_holds_other_code_is_not_used(tmp_path):
    (tmp_path / "twice.py").write_text(
        "from optnet_nodes.compiled import kernel\n@kernel\ndef twice(x): return 2 * x\n"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    probe = [sys.executable, "-c", "from twice import twice; print(twice(1), twice(1.25))"]
    subprocess.check_output(probe, cwd=tmp_path, env=environment)
    # As when two processes compile at once, and both take the first free name.
    first, second = sorted(tmp_path.rglob("*.nbc"))
    first.write_bytes(second.read_bytes())
    assert subprocess.check_output(probe, cwd=tmp_path, env=environment, text=True) == "2 2.5\n"


REHEARSED = """
import pathlib, sys, time, optnet
from optnet_nodes.compiled import kernel
from optnet_nodes.rehearsal import rehearsing

@kernel
def first(): return 1
@kernel
def later(): return 2

def rehearse():
    later()
    pathlib.Path("rehearsed").touch()

class Hits(optnet.Message):
    count: int = 0

@optnet.node
def work(request: Hits) -> Hits:
    with rehearsing(rehearse):
        first()
        deadline = time.monotonic() + request.count
        while not pathlib.Path("rehearsed").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
    later()
    return Hits(count=later.stats.cache_hits.total())
"""


@pytest.mark.skipif(os.cpu_count() == 1, reason="needs a spare core")
def test_a_spare_core_compiles_ahead(tmp_path):
    (tmp_path / "steps.py").write_text(REHEARSED)
    probe = "import optnet, steps; print(optnet.run(steps.work(), count=60, jobs=2).count)"
    assert subprocess.check_output([sys.executable, "-c", probe], cwd=tmp_path, text=True).strip() == "1"
