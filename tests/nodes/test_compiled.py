import os
import subprocess
import sys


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
