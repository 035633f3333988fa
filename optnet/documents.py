"""YAML 1.2 as plain data that remembers its lines. No tag is honoured, so a file can only ever be data."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from yaml import CSafeLoader, MarkedYAMLError, YAMLError, events, parse

from .errors import InputError, Keys
from .reading import decode, read_bytes

MAX_BYTES = 16 << 20
MAX_DEPTH = 200
MAX_ALIASED_VALUES = 1_000_000
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,40}")
_REAL = re.compile(r"[-+]?((\.[0-9]+|[0-9]+(\.[0-9]*)?)(e[-+]?[0-9]+)?|\.inf)|\.nan", re.IGNORECASE)


class _Spelled:
    """A number that prints as it was typed, so that `007` or `1.10` is intact where a name is expected."""

    text: str

    def spelled(self, text: str) -> Self:
        self.text = text
        return self

    def __str__(self) -> str:
        return self.text


class _Integer(_Spelled, int):
    pass


class _Real(_Spelled, float):
    pass


def scalar(text: str) -> Any:
    """What an unquoted YAML value means."""
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if _INTEGER.fullmatch(text):
        return int(text) if str(int(text)) == text else _Integer(text).spelled(text)
    if _REAL.fullmatch(text):
        number = float(text.replace(".", "") if text[-1] in "fFnN" else text)
        return number if str(number) == text else _Real(number).spelled(text)
    return text


@dataclass(frozen=True)
class Document:
    """A document's value, and the line of each key and list item in it."""

    name: str
    value: Any
    line: Callable[[Keys], int]
    """The line of the deepest of these nested keys that the document has."""

    def locate(self, error: InputError) -> InputError:
        """The error with this document's name and line before it."""
        if error.located:
            return error
        return InputError(f"{self.name}:{self.line(error.keys)}: {error}", located=True)


def read_document(path: Path) -> Document:
    """Read a YAML file."""
    return parse_document(decode(read_bytes(path, MAX_BYTES, "a YAML file"), path), str(path))


def parse_document(text: str, name: str) -> Document:
    """Parse YAML text. `name` stands before the line in messages."""
    try:
        # libyaml only cuts the text into events. What they mean is decided here, by YAML 1.2.
        return _Builder(name, parse(text, CSafeLoader)).document()
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        start = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        raise InputError(f"{name}:{line}: not valid YAML: {error.problem}{start}", located=True) from None
    except (YAMLError, UnicodeError) as error:
        raise InputError(f"{name}: not valid YAML: {str(error).splitlines()[0]}", located=True) from None


@dataclass
class _Builder:
    name: str
    stream: Iterator[Any]
    lines: dict[Keys, int] = field(default_factory=dict)
    anchors: dict[str, tuple[Any, int]] = field(default_factory=dict)
    values: int = 0
    aliased: int = 0

    def document(self) -> Document:
        value, seen = None, False
        for event in self.stream:
            if isinstance(event, events.NodeEvent):
                content = self.value(event, ())
                if seen and content is not None:
                    raise self.refusal(event, "a second document starts here; a file holds one")
                value, seen = value if seen else content, True
        return Document(self.name, value, self.line)

    def line(self, keys: Keys) -> int:
        return next((self.lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in self.lines), 1)

    def value(self, event: Any, keys: Keys) -> Any:
        if isinstance(event, events.AliasEvent):
            return self.alias(event)
        if len(keys) > MAX_DEPTH:
            raise self.refusal(event, f"values nest more than {MAX_DEPTH} deep")
        if event.tag is not None:
            raise self.refusal(event, f"the tag {event.tag} is not allowed; this file is plain data")
        before = self.values
        self.values += 1
        if isinstance(event, events.ScalarEvent):
            value = event.value if event.style else scalar(event.value)
        else:
            value = self.sequence(keys) if isinstance(event, events.SequenceStartEvent) else self.mapping(keys)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.values - before)
        return value

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise self.refusal(event, f"the alias *{event.anchor} has no finished anchor before it")
        value, size = self.anchors[event.anchor]
        self.values += size
        self.aliased += size
        if self.aliased > MAX_ALIASED_VALUES:
            raise self.refusal(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        return value

    def sequence(self, keys: Keys) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self.stream), events.SequenceEndEvent):
            self.lines[*keys, len(items)] = _line_of(event)
            items.append(self.value(event, (*keys, len(items))))
        return items

    def mapping(self, keys: Keys) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        while not isinstance(event := next(self.stream), events.MappingEndEvent):
            if not isinstance(event, events.ScalarEvent):
                raise self.refusal(event, "a key must be plain text")
            inner = (*keys, event.value)
            if event.value in entries:
                where = ".".join(map(str, inner))
                raise self.refusal(event, f"the key {where!r} is repeated; it is first on line {self.lines[inner]}")
            self.lines[inner] = _line_of(event)
            entries[event.value] = self.value(next(self.stream), inner)
        merged = entries.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self.refusal(event, "<< merges only mappings")
            entries |= {key: value for key, value in defaults.items() if key not in entries}
        return entries

    def refusal(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.name}:{_line_of(event)}: {problem}", located=True)


def _line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1
