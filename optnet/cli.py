"""The command line. Each command imports what it needs, so that `--help` stays instant."""

import atexit
import gc
import io
import json
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .errors import InputError, NodeError, OptnetError, unknown

if TYPE_CHECKING:
    from .nodes import Node
    from .runtime.execution import Ending

NO_ANSWER, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Optimization networks: solvers and learners that cooperate through typed ports.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _load_nodes(files: list[Path] | None) -> list[Path]:
    for file in files or ():
        from .registry import load_nodes

        with redirect_stdout(sys.stderr):
            load_nodes(file)
    return files or []


Name = Annotated[str, typer.Argument(metavar="NETWORK", help="A library name or a YAML file.")]
Pairs = Annotated[
    list[str] | None,
    typer.Argument(metavar="NAME=VALUE", help="A request field, a setting, or a node to replace."),
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]
Nodes = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE.py", callback=_load_nodes, help="A Python file with nodes of your own."),
]
Jobs = Annotated[int | None, typer.Option(metavar="N", help="Processes to use; by default all cores where that pays.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to send work to.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]


@app.command()
def run(
    network: Name,
    pairs: Pairs = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="By default one is drawn and recorded.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The run's folder; by default under runs/.")] = None,
    as_json: Json = False,
    port: Annotated[str | None, typer.Option(metavar="NAME", help="The port to call; by default the first.")] = None,
    quiet: Quiet = False,
    nodes: Nodes = None,
) -> None:
    """Run a network, and save its result and report."""
    from .inputs import parse_pairs
    from .runner import launch, resources, title_of
    from .storage.folder import new_path

    folder = out or new_path(title_of(network))

    def work() -> "Ending":
        with resources(jobs, scheduler, not quiet) as granted:
            return launch(network, parse_pairs(pairs or []), granted, None, seed, folder, port)

    _conclude(work, folder, as_json)


@app.command()
def resume(
    folder: Folder,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
    quiet: Quiet = False,
    nodes: Nodes = None,
) -> None:
    """Continue a stopped run to the result that it would have given."""
    from .runner import resources
    from .storage.folder import resume as resume_folder

    def work() -> "Ending":
        with resources(jobs, scheduler, not quiet) as granted:
            return resume_folder(folder, None, granted)

    _conclude(work, folder, as_json)


@app.command()
def predict(
    folder: Folder,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="The rows to predict.")],
    pairs: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE", help="How to read TABLE.")] = None,
    nodes: Nodes = None,
) -> None:
    """Print a run's predictions for a table as CSV."""
    from .inputs import parse_pairs
    from .report.text import csv_text
    from .storage.files import restore

    saved = restore(folder)
    model = getattr(saved, "model", saved)
    if not hasattr(model, "predictions"):
        raise InputError(f"the run in {folder} made no model that predicts from a table")
    if getattr(saved, "partial", False):
        _tell(f"Warning: this run was interrupted; finish it with: optnet resume {folder}")
    sys.stdout.write(csv_text(model.predictions({"source": table, **parse_pairs(pairs)} if pairs else table)))


@app.command("list")
def list_all(nodes: Nodes = None) -> None:
    """List the networks and nodes."""
    from .describe import catalogue
    from .report.terminal import print_blocks

    print_blocks(catalogue(), rows=None)


@app.command()
def show(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A node, network or file.")], nodes: Nodes = None
) -> None:
    """Describe a node or network: ports, request, result and settings."""
    from .describe import description
    from .registry import find_node
    from .report.terminal import print_blocks

    kind = find_node(name)
    print_blocks(description(kind.model_construct() if kind else _changed(name, None)), rows=None)


@app.command()
def new(name: Annotated[str, typer.Argument(metavar="NAME", help="A library network.")]) -> None:
    """Print a library network's YAML, for editing."""
    from .registry import network_files

    if name not in network_files():
        raise InputError(unknown("network", name, sorted(network_files())))
    sys.stdout.write(network_files()[name].read_text(encoding="utf-8"))


@app.command()
def check(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A YAML file.")], pairs: Pairs = None, nodes: Nodes = None
) -> None:
    """Check a network without running it."""
    node = _changed(file, pairs)
    served = [f"serves {name} ({signature})" for name, signature in node.served_ports().items()]
    calling = [f"calls {name} ({port.signature})" for name, port in node.calling_ports().items()]
    _tell(f"{file} is valid: it {', '.join(served + calling) or 'exposes no port'}", sys.stdout)


@app.command()
def draw(
    network: Name,
    pairs: Pairs = None,
    form: Annotated[
        str | None, typer.Option("--format", metavar="svg|mermaid", help="By default svg, or as FILE ends.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default standard output.")] = None,
    nodes: Nodes = None,
) -> None:
    """Draw a network as SVG or Mermaid."""
    from .report.diagram import mermaid, svg
    from .storage.files import write_text

    painters: dict[str, Callable[[Node], str]] = {"svg": svg, "mermaid": mermaid}
    form = form or ("mermaid" if out and out.suffix in (".mmd", ".mermaid") else "svg")
    if form not in painters:
        raise InputError(unknown("format", form, painters))
    picture = painters[form](_changed(network, pairs))
    if out:
        write_text(out, picture)
    else:
        print(picture)


@app.command()
def schema(nodes: Nodes = None) -> None:
    """Print the JSON Schema of network files, for completion in editors."""
    from .schema import json_schema

    print(json.dumps(json_schema(), indent=2))


def _changed(network: str, pairs: list[str] | None) -> "Node":
    from .inputs import parse_pairs
    from .yaml_networks import build_node

    node = build_node(network)
    return node.replace(parse_pairs(pairs)) if pairs else node


def _conclude(work: Callable[[], "Ending"], folder: Path, as_json: bool) -> None:
    """Do the work, print its result and exit with its status."""
    from .report.terminal import print_reply
    from .result import Result
    from .storage.folder import json_text

    interrupted = f"Interrupted. Continue with: optnet resume {folder}"
    try:
        with redirect_stdout(sys.stderr):
            ending = work()
    except KeyboardInterrupt:
        _tell(interrupted if (folder / "run.json").exists() else "Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
    if as_json:
        sys.stdout.write(json_text(ending.reply))
    else:
        print_reply(ending.reply)
        seed = f"Seed {ending.reply.seed}. " if isinstance(ending.reply, Result) else ""
        _tell(f"{seed}Report: {folder / 'report.html'}", sys.stdout)
    if ending.partial:
        _tell(f"This result is partial. {interrupted}")
        raise typer.Exit(INTERRUPTED)
    if isinstance(ending.reply, Result) and not ending.reply.acceptable():
        raise typer.Exit(NO_ANSWER)


def _tell(text: str, stream: Any = None) -> None:
    from .report.text import printable

    print(printable(text), file=stream or sys.stderr)


def main() -> None:
    """The `optnet` command."""
    # The core pins these for every run anyway; set before NumPy loads, they save starting its threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports leave a great many objects and no garbage. Sweeping them, then and at exit, is a tenth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # what goes to a file is UTF-8, whatever the locale
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        app()
    except OptnetError as error:
        _tell(f"error: {error}")
        if os.environ.get("OPTNET_DEBUG"):
            raise
        if isinstance(error, NodeError):
            _tell("Set OPTNET_DEBUG=1 for the traceback.")
        sys.exit(BAD_INPUT if isinstance(error, InputError) else NO_ANSWER)
