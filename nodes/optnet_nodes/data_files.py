"""Problems written as JSON or YAML. JSON is parsed far faster, so it is tried first, and may be larger."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

from optnet import InputError
from optnet.documents import MAX_BYTES, Document, parse_document
from optnet.errors import Keys
from optnet.reading import decode, read_bytes

_MAX_PROBLEM_BYTES = 256 << 20
_BETWEEN_JSON_VALUES = re.compile(r"[\s,:]*")


def format_suffix(path: Path) -> str:
    """The suffix that says what a file holds, whether or not it is gzipped."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_problem_text(path: Path) -> str:
    """A problem file's text, with every line ending as a newline."""
    if not (text := decode(read_bytes(path, _MAX_PROBLEM_BYTES, "a problem"), path)).strip():
        raise InputError(f"{path} is empty", located=True)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_data(text: str, path: Path) -> Document:
    """The document in a file's text."""
    try:
        return Document(str(path), json.loads(text, object_pairs_hook=_unique_keys), partial(_line, text))
    except json.JSONDecodeError as error:
        if format_suffix(path) == ".json":
            raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}", located=True) from None
    except (ValueError, RecursionError):
        pass  # A repeated key, an endless number or deep nesting: the YAML parser names the line.
    if len(text) > MAX_BYTES:
        raise InputError(
            f"{path} is not valid JSON, and above the limit of {MAX_BYTES >> 20} MiB for YAML", located=True
        )
    return parse_document(text, str(path))


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        raise ValueError("repeated key")
    return entries


def _line(text: str, keys: Keys) -> int:
    """Walk down to the deepest of the keys that the text has."""
    value_at = json.JSONDecoder().raw_decode

    def next_value(offset: int) -> int:
        return _BETWEEN_JSON_VALUES.match(text, offset).end()  # type: ignore[union-attr]

    def child(start: int, key: str | int) -> int | None:
        offset, count = next_value(start + 1), 0
        while text[start] in "[{" and text[offset] not in "]}":
            name, end = value_at(text, offset) if text[start] == "{" else (count, offset)
            if name == key:
                return next_value(end)
            offset, count = next_value(value_at(text, next_value(end))[1]), count + 1
        return None

    found = next_value(0)
    for key in keys:
        if (inner := child(found, key)) is None:
            break
        found = inner
    return text.count("\n", 0, found) + 1
