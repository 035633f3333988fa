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
