"""Writes docs/nodes.md from the code: `uv run python -m tests.node_reference`."""

from pathlib import Path

from optnet.describe import field_rows, listed_nodes

PAGE = Path(__file__).parents[1] / "docs" / "nodes.md"


def section(name, kind):
    node = kind.model_construct()
    ports = [f"serves `{port}`" for port in node.served_ports()] + [f"calls `{port}`" for port in node.calling_ports()]
    lines = [f"### {name}", "", f"{kind.__doc__.strip().splitlines()[0]} It {', '.join(ports)}.", ""]
    if settings := field_rows(kind):
        rows = [(f"`{setting}`", default, meaning) for setting, _, default, meaning in settings]
        table = [("Setting", "Default", "Meaning"), ("---",) * 3, *rows]
        lines += ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in table] + [""]
    return lines


def page():
    fields = {}
    for name, kind in listed_nodes().items():
        if kind.__module__.startswith(("optnet_nodes.", "optnet_networks.")):
            fields.setdefault(".".join(kind.__module__.split(".")[:2]), []).extend(section(name, kind))
    lines = ["# Node reference", "", "`optnet show NAME` adds types, requests and results, for networks too.", ""]
    for field in sorted(fields, key=lambda field: ("networks" in field, field)):
        lines += [f"## {field}", "", *fields[field]]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page())
