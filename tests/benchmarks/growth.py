"""Jobs that grow in one dimension. `python -m tests.benchmarks.growth WARM_UP JOB` prints seconds and added MiB."""

import json
import sys
import tempfile

from .harness import timed
from .ways import peak_mebibytes
from .workloads import backbone, table


def rows(size, folder):
    return "feature-selection", table(20, False)(size, folder)


def columns(size, folder):
    return "feature-selection", table(size, False)(2000, folder)


def demands(size, folder):
    return "routing", backbone("loose", nodes=120)(size, folder)


def links(size, folder):
    return "routing", backbone("loose", nodes=max(size // 12, 20))(200, folder)


def evaluations(size, folder):
    search = {"selector": "RandomSearch", "selector.budget": {"evaluations": size, "work": 10**15, "stagnation": size}}
    return "feature-selection", table(100, False)(500, folder) | search


def nodes(size, folder):
    """One broadcast to that many nodes, from a YAML file."""
    network = {
        "nodes": {"poll": "Poll", **{f"n{number}": {"type": "Scale", "factor": number} for number in range(size)}},
        "connections": [f"poll.voters -> n{number}.apply" for number in range(size)],
        "ports": {"apply": "poll.apply"},
    }
    (folder / "wide.yaml").write_text(json.dumps(network, indent=1))
    return str(folder / "wide.yaml"), {"x": 1}


SIZES = {rows: 100_000, columns: 300, demands: 1000, links: 1200, evaluations: 100_000, nodes: 2000}


def main(warm_up, job):
    import optnet

    from ..core import toys  # noqa: F401

    def run(network, request):
        with tempfile.TemporaryDirectory() as folder:
            optnet.run(network, seed=1, jobs=1, out=folder, **request)

    run(*warm_up)
    before = peak_mebibytes()
    print(json.dumps([timed(lambda: run(*job))[0], peak_mebibytes() - before]))


if __name__ == "__main__":
    main(*map(json.loads, sys.argv[1:]))
