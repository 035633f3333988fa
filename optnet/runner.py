"""Running a network: one request to one served port."""

import secrets
from typing import Any

from .inputs import build_request, chosen_port, split_inputs
from .message import Message
from .nodes import Node
from .result import Result
from .runtime.context import Frame, Run, current, invoke
from .runtime.plan import Plan, check_closed
from .runtime.threads import one_thread
from .yaml_networks import Source, build_node


def run(
    network: Source,
    request: Message | None = None,
    /,
    *,
    seed: int | None = None,
    jobs: int | None = None,
    port: str | None = None,
    **inputs: Any,
) -> Any:
    node, values = split_inputs(build_node(network), port, inputs)
    check_closed(node)
    port = chosen_port(node, port)
    request = request or build_request(node, port, values)
    seed = secrets.randbits(32) if seed is None else seed
    root = Frame.root(Run(), str(seed).encode())
    with one_thread():
        reply = invoke(root, Plan(node).entry(port), ("", 0, 0), request)
    if isinstance(reply, Result):
        return reply.replace(seed=seed, warnings=tuple(root.notes or ()))
    return reply


def call(node: Node, port: str, request: Message) -> Any:
    """Call a served port directly, within the run in progress if there is one."""
    check_closed(node)
    frame = current()
    return invoke(frame, Plan(node).entry(port), ("<call>", frame.next_number("<call>"), 0), request)
