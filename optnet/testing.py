"""A conformance check for nodes and networks, the library's and yours."""

import json
import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from .inputs import build_request, chosen_port, split_inputs
from .message import Message, fingerprint
from .network import Network, as_network
from .report.html import report_html
from .runner import run
from .runtime.plan import walk
from .storage.files import restore, save
from .workers import shipping
from .yaml_networks import Source, build_node, loads
from .yaml_writer import dump


def check_node(node: Source, request: Message | None = None, /, *, port: str | None = None, **inputs: Any) -> Any:
    """Run a node twice on one request, and raise AssertionError at the first contract that it breaks.

    The contracts are what composing, parallel work and resuming rely on. Connect a node that calls ports first,
    with `node.connect`. Returns the reply, for checks of your own.
    """
    built, values = split_inputs(build_node(node), port, inputs)
    port = chosen_port(built, port)
    request = build_request(built, port, values) if request is None else request
    for path, member in walk(built):
        _require(
            isinstance(member, Network) or bool(type(member).__doc__),
            f"{path or type(member).__name__} has no docstring",
        )
    _require(loads(dump(built)) == as_network(built), "its settings do not survive a round trip through YAML")

    # The copy is what a worker would get, taken before anything could have been changed.
    copied_node, copied_request = shipping.loads(shipping.dumps((built, request), {}), {})
    request_before, generators_before = _content(request), _global_generators()
    reply = run(built, request, port=port, seed=0, jobs=1)
    _require(_content(request) == request_before, "it changes its request")
    _require(_global_generators() == generators_before, "it draws from a global generator; use optnet.rng()")
    again = run(copied_node, copied_request, port=port, seed=0, jobs=1)
    _require(
        _shown(again) == _shown(reply), "one seed gives two different replies; use optnet.rng(), and keep no state"
    )

    with tempfile.TemporaryDirectory() as folder:
        try:
            save(reply, Path(folder, "reply.npz"))
        except ValueError as error:
            raise AssertionError(f"its reply cannot be saved; override to_state and from_state: {error}") from error
        _require(
            _shown(restore(Path(folder, "reply.npz"))) == _shown(reply),
            "its reply is different once saved and restored",
        )
    _require(
        _shown(shipping.loads(shipping.dumps(reply, {}), {})) == _shown(reply),
        "its reply changes on the way from a worker",
    )
    report_html(reply, built, {}, "check")
    return reply


def _require(holds: bool, breach: str) -> None:
    if not holds:
        raise AssertionError(breach)


def _shown(reply: Message) -> str:
    return json.dumps(reply.to_json(), allow_nan=False)


def _content(request: Message) -> str:
    return fingerprint(request.field_values())


def _global_generators() -> str:
    return fingerprint((random.getstate(), np.random.get_state()))
