"""XML and GML as trees. A line is worked out only for a mistake, since counting them all doubles the time."""

import html
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree.ElementTree import Element, ParseError, fromstring
from xml.parsers import expat

from optnet import InputError

from .files import TextFile

MAX_DEPTH = 100
_GML_GAP = r"(?:\s|#[^\n]*)*+"
_GML_ENTRY = re.compile(rf'{_GML_GAP}(?:([^\W\d][\w.-]*+){_GML_GAP}(?:"([^"]*)"|([^\s\[\]"]+)|(\[))?|(\S|\Z))')


@dataclass(frozen=True)
class XmlFile(TextFile):
    """A file whose errors take an element's `place` where others take a line."""

    @cached_property
    def root(self) -> Element:
        """The root element, without namespaces. Entities are refused, since they can expand without limit."""
        if "<!ENTITY" in self.text:
            raise super().error(self.line_at(self.text.index("<!ENTITY")), "XML entities are not allowed")
        try:
            root = fromstring(self.text.lstrip())
        except ParseError as error:
            cause = f"not valid XML: {expat.ErrorString(error.code)}"
            raise super().error(self._blank_lines + error.position[0], cause) from None
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root

    @cached_property
    def place(self) -> dict[Element, int]:
        """Each element's position in the file."""
        return {element: position for position, element in enumerate(self.root.iter())}

    def error(self, line: int, cause: object) -> InputError:
        parser, lines = expat.ParserCreate(), list[int]()
        parser.StartElementHandler = lambda name, attributes: lines.append(parser.CurrentLineNumber)
        with suppress(expat.ExpatError):
            parser.Parse(self.text.lstrip(), True)
        return super().error(self._blank_lines + lines[line], cause)

    @property
    def _blank_lines(self) -> int:
        return self.line_at(len(self.text) - len(self.text.lstrip())) - 1


@dataclass(slots=True)
class GmlList:
    """What a pair of brackets holds, under keys in lower case. `offset` is that of its own key in the text."""

    key: str
    offset: int
    values: dict[str, str] = field(default_factory=dict)
    lists: list["GmlList"] = field(default_factory=list)

    def all(self, key: str) -> list["GmlList"]:
        return [inner for inner in self.lists if inner.key == key]


def parse_gml(file: TextFile) -> GmlList:
    """A nameless list around the file's keys. `networkx.read_gml` refuses most of the Topology Zoo."""
    opened = [GmlList("", 0)]
    for entry in _GML_ENTRY.finditer(file.text):
        key, quoted, word, bracket, other = entry.groups()
        if word or quoted is not None:
            opened[-1].values[key.lower()] = word or html.unescape(quoted)
        elif bracket and len(opened) <= MAX_DEPTH:
            opened[-1].lists.append(inner := GmlList(key.lower(), entry.start(1)))
            opened.append(inner)
        elif other == "]" and len(opened) > 1:
            opened.pop()
        elif other != "" or len(opened) > 1:
            raise _gml_error(file, entry, opened[-1])
    return opened[0]


def _gml_error(file: TextFile, entry: re.Match[str], within: GmlList) -> InputError:
    key, _, _, bracket, other = entry.groups()
    following = file.text[entry.end() : entry.end() + 1]
    if bracket:
        cause = f"entries nest more than {MAX_DEPTH} deep"
    elif other:
        cause = f"expected a key, not {file.text[entry.start(5) :][:40].split()[0]!r}"
    elif following:
        cause = "a quote is not closed" if following == '"' else f"{key} has no value"
    else:
        name, offset = (key, entry.start(1)) if key else (within.key, within.offset)
        cause = f"the file ends inside the {name} of line {file.line_at(offset)}"
    return file.error(file.line_at(min(entry.end(), len(file.text.rstrip()))), cause)
