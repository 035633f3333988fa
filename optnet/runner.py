"""Running a network: one request to one served port."""

import operator
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from .errors import InputError
from .inputs import build_request, chosen_port, split_inputs
from .message import Message
from .network import Network
from .nodes import Node
from .result import Result
from .runtime.context import Listener, current, inside_run, invoke
from .runtime.execution import Ending, Job, Resources, execute
from .runtime.plan import Plan, check_closed
from .runtime.services import rng
from .yaml_networks import Source, build_node


def run(
    network: Source,
    request: Message | None = None,
    /,
    *,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    out: str | PathLike[str] | None = None,
    port: str | None = None,
    progress: bool | Listener = False,
    **inputs: Any,
) -> Any:
    """Run a network or a node, and return its reply.

    Args:
        network: A library name, a YAML file, a node or a `Network`.
        request: The request as a message, instead of field by field.
        seed: The same seed gives the same result wherever the work runs. By default one is drawn and recorded.
        jobs: How many processes may work. By default all cores, once that pays.
        scheduler: A Dask `Client` or scheduler address to work on instead.
        out: A new folder for the result, the report and the journal. Without it nothing is written.
        port: The served port to call, by default the first.
        progress: Whether to show progress on standard error, or a function to call with each event.
        inputs: The request's fields. A node's name replaces that node, and a dotted name changes a setting.
    """
    with resources(jobs, scheduler, progress) as granted:
        return _reply(launch(network, inputs, granted, request, seed, None if out is None else Path(out), port))


def resume(
    folder: str | PathLike[str],
    network: Source | None = None,
    *,
    jobs: int | None = None,
    scheduler: Any = None,
    progress: bool | Listener = False,
) -> Any:
    """Continue a stopped run to the result that it would have given. Pass `network` if YAML cannot express it."""
    from .storage.folder import resume as resume_folder

    with resources(jobs, scheduler, progress) as granted:
        return _reply(resume_folder(Path(folder), None if network is None else build_node(network), granted))


def launch(
    network: Source,
    inputs: Mapping[str, Any],
    granted: Resources,
    request: Message | None = None,
    seed: int | None = None,
    out: Path | None = None,
    port: str | None = None,
) -> Ending:
    """Check everything, then run."""
    node, values = split_inputs(build_node(network), port, inputs)
    check_closed(node)
    port = chosen_port(node, port)
    expected = node.served_ports()[port].request
    if request is not None and (values or not isinstance(request, expected)):
        raise InputError(f"give either a {expected.__name__} or its fields by name")
    job = Job(node, port, build_request(node, port, values) if request is None else request, _seed(seed))
    if out is None:
        return execute(job, granted)
    from .storage.folder import start

    return start(out, job, title_of(network), values, granted)


def call(node: Node, port: str, request: Message) -> Any:
    """Call a served port directly, within the run in progress if there is one."""
    check_closed(node)
    frame = current()
    # Workers know only the run's own network.
    dispatcher, frame.run.dispatcher = frame.run.dispatcher, None
    try:
        return invoke(frame, Plan(node).entry(port), ("<call>", frame.next_number("<call>"), 0), request)
    finally:
        frame.run.dispatcher = dispatcher


def title_of(network: Source) -> str:
    if isinstance(network, Node):
        return "network" if isinstance(network, Network) else type(network).__name__
    return Path(network).stem


@contextmanager
def resources(jobs: int | None, scheduler: Any, progress: bool | Listener) -> Iterator[Resources]:
    # Inside another run, or in someone else's worker (as in a parallel grid search), the cores are already in use.
    processes = sys.modules.get("multiprocessing")
    if jobs is None and (inside_run() or (processes and processes.parent_process())):
        jobs = 1
    if progress is True:
        from .report.terminal import progress_display

        with progress_display() as listener:
            yield Resources(jobs, scheduler, listener)
    else:
        yield Resources(jobs, scheduler, progress or None)


def _seed(seed: int | None) -> int:
    if seed is None:
        return int(rng().integers(1 << 32)) if inside_run() else secrets.randbits(32)
    try:
        return operator.index(seed)
    except TypeError:
        raise InputError(f"the seed must be a whole number, not {seed!r}") from None


def _reply(ending: Ending) -> Any:
    if ending.partial and not isinstance(ending.reply, Result):
        raise KeyboardInterrupt  # a plain message has no way to say that it is partial
    return ending.reply
