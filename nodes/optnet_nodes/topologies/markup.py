"""XML and GML as one kind of tree, whose entries remember their lines."""

import html
import re
from dataclasses import dataclass, field
from xml.parsers import expat

from .files import TextFile

MAX_DEPTH = 100
_GML_TOKEN = re.compile(r'#[^\n]*|"[^"]*"|[^\s\[\]"]+|\S')
_GML_KEY = re.compile(r"[^\W\d][\w.-]*")


@dataclass(slots=True)
class Tag:
    """An XML element, or a GML key with its value."""

    name: str
    line: int
    text: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Tag"] = field(default_factory=list)

    def all(self, *names: str) -> list["Tag"]:
        """The descendants reached by these nested names."""
        found = [self]
        for name in names:
            found = [child for tag in found for child in tag.children if child.name == name]
        return found

    def value(self, *names: str) -> str | None:
        """The text of the first such descendant."""
        return next((tag.text.strip() for tag in self.all(*names)), None)


def parse_xml(file: TextFile) -> Tag:
    """The root element, without namespaces. Entities are refused, since they can expand without limit."""
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    open_tags = [Tag("", 1)]
    skipped = len(file.text) - len(file.text.lstrip())
    first_line = file.line_at(skipped) - 1

    def start(name: str, attributes: dict[str, str]) -> None:
        _open(file, open_tags, Tag(name.rpartition(" ")[2], first_line + parser.CurrentLineNumber, "", attributes))

    def text(content: str) -> None:
        if not open_tags[-1].children:
            open_tags[-1].text += content

    def entity(*declaration: object) -> None:
        raise file.error(first_line + parser.CurrentLineNumber, "XML entities are not allowed")

    parser.StartElementHandler, parser.EndElementHandler = start, lambda name: open_tags.pop()
    parser.CharacterDataHandler, parser.EntityDeclHandler = text, entity
    try:
        parser.Parse(file.text[skipped:], True)
    except expat.ExpatError as error:
        raise file.error(first_line + error.lineno, f"not valid XML: {expat.ErrorString(error.code)}") from None
    return open_tags[0].children[0]


def parse_gml(file: TextFile) -> Tag:
    """A nameless tag around the file's keys. `networkx.read_gml` refuses most of the Topology Zoo."""
    open_tags = [Tag("", 1)]
    key: Tag | None = None
    line, offset = 1, 0
    for match in _GML_TOKEN.finditer(file.text):
        token = match[0]
        line, offset = line + file.text.count("\n", offset, match.start()), match.start()
        if token[0] == "#":
            continue
        if key is None:
            if token == "]" and len(open_tags) > 1:
                open_tags.pop()
            elif _GML_KEY.fullmatch(token):
                key = Tag(token.lower(), line)
            else:
                raise file.error(line, f"expected a key, not {token[:40]!r}")
            continue
        if token in ("]", '"'):
            raise file.error(line, f"{key.name} has no value" if token == "]" else "a quote is not closed")
        if token == "[":
            _open(file, open_tags, key)
        else:
            key.text = html.unescape(token.strip('"'))
            open_tags[-1].children.append(key)
        key = None
    if key or len(open_tags) > 1:
        unfinished = key or open_tags[-1]
        raise file.error(line, f"the file ends inside the {unfinished.name} of line {unfinished.line}")
    return open_tags[0]


def _open(file: TextFile, open_tags: list[Tag], tag: Tag) -> None:
    if len(open_tags) > MAX_DEPTH:
        raise file.error(tag.line, f"entries nest more than {MAX_DEPTH} deep")
    open_tags[-1].children.append(tag)
    open_tags.append(tag)
