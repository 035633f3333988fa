"""Run benchmarks on one thread, and print their figures or write them to docs/benchmarks/."""

import argparse
import importlib
import os
import platform
import re
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).parent
NAMES = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.processor()}, {os.cpu_count()} cores, {platform.system()}"


def versions(packages):
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    found = [f"{name} {installed[name]}" for name in dict.fromkeys(packages) if name in installed]
    return ", ".join([f"Python {platform.python_version()}", *found])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all of: {', '.join(NAMES)}")
    parser.add_argument("--data", type=Path, required=True, help="the folder of published tables and topologies")
    parser.add_argument("--write", action="store_true", help="rewrite the pages in docs/benchmarks/")
    arguments = parser.parse_args()
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1"))
    for name in arguments.names or NAMES:
        module = importlib.import_module(f"{__package__}.bench_{name}")
        packages = ["numpy", "numba", "scikit-learn", *getattr(module, "PEERS", [])]
        parts = [
            f"# {module.__doc__.strip()}\n",
            f"    uv run --group peers python -m tests.benchmarks {name} --data DATA\n",
            f"{machine()}. {versions(packages)}.\n",
        ]
        for figures in module.run(arguments.data):
            parts.append(figures.markdown())
            print(parts[-1], flush=True)
        if arguments.write:
            (HERE.parents[1] / "docs" / "benchmarks" / f"{name}.md").write_text("\n".join(parts))


if __name__ == "__main__":
    main()
