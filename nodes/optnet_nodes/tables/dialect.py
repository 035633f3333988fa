"""How a text is cut into rows and cells: line ends, comments, quotes and the separator."""

import _csv
import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from optnet import InputError

from .spelling import is_gap, is_value

SPACES = " "
WIDE_SPACES = "  "
_NO_SEPARATOR = "\x1f"
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", SPACES: "spaces", WIDE_SPACES: "spaces"}
_COMMENT = re.compile(r"^(?:#(?:[ #].*)?|```\w*|sep=.|[-=+|][-=+|: ]{3,}[-=+|])[ \t\r]*$", re.MULTILINE)
"""Comments, a code fence, Excel's hint, and the rule under a typed header."""
_END = "\x1e"
_SCORED_CHARACTERS = 400
_SCORED_LINES = 50


@dataclass(frozen=True)
class Record:
    """The stripped cells of one row, and its first and last lines."""

    cells: list[str]
    line: int
    last_line: int

    @property
    def width(self) -> int:
        """How many cells there are up to the last that is filled."""
        return next((count for count in range(len(self.cells), 0, -1) if self.cells[count - 1]), 0)


def with_plain_lines(text: str, skip: int) -> str:
    """The text with lines that end in a line feed. Skipped lines are blanked, so the others keep their numbers."""
    if "\r" in text and re.search("\r(?!\n)", text):
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    for stray in "\0\ufeff\x1a":
        text = text.replace(stray, "") if stray in text else text
    if skip:
        *skipped, rest = text.split("\n", skip)
        return "\n" * len(skipped) + rest if len(skipped) == skip else ""
    return text


def without_comments(text: str) -> tuple[str, dict[int, str]]:
    """The text with its comments blanked, and those by line. A line within a quoted cell is no comment."""
    # The search costs more than parsing, so the body of a long file is searched only if it may hold a comment.
    end = (
        len(text)
        if any(mark in text and f"\n{mark}" in text for mark in "#`")
        else text.find("\n", 20_000) % (len(text) + 1)
    )
    pieces, comments = [], {}
    copied, seen, line, quotes = 0, 0, 1, 0
    for match in _COMMENT.finditer(text, 0, end):
        line += text.count("\n", seen, match.start())
        quotes += text.count('"', seen, match.start())
        seen = match.start()
        if quotes % 2 == 0 == match[0].count('"') % 2:
            comments[line] = match[0]
            pieces.append(text[copied : match.start()])
            copied = match.end()
    return "".join([*pieces, text[copied:]]), comments


def _lines_of(text: str) -> Iterator[str]:
    """The lines one by one, so that reading the first few of a large text is quick."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def split(lines: Iterator[str], separator: str) -> "_csv.Reader":
    """The cells of each row."""
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    elif separator == WIDE_SPACES:
        lines, separator = (re.sub(r"\s{2,}", "\t", line.strip()) + "\n" for line in lines), "\t"
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def records(text: str, separator: str, name: str) -> Iterator[Record]:
    """Every row that is not empty."""
    # A quote that is never closed swallows the rest of the file, and with it this last line.
    reader = split(chain(_lines_of(text), [f"x{_END}x"]), separator)
    line = 1
    try:
        for cells in reader:
            if cells == [f"x{_END}x"]:
                return
            if reader.line_num > line and any(_holds_rows(cell, separator, len(cells)) for cell in cells):
                break
            if any(stripped := [cell.strip() for cell in cells]):
                yield Record(stripped, line, reader.line_num)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name}:{line}: a cell is longer than {csv.field_size_limit():,} characters; is a quote not closed?",
            located=True,
        ) from None
    raise InputError(f"{name}:{line}: a quote opens here and is not closed", located=True)


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a quoted cell ran on over rows of data, to the end of the file or to another stray quote."""
    inner = cell.split("\n")[1:-1]
    return _END in cell or (
        bool(inner)
        and all(line.count(separator) == width - 1 and any(map(is_value, line.split(separator))) for line in inner)
    )


def find_separator(text: str) -> str:
    """The separator that gives the most even rows and the most cells that are numbers."""
    lines = list(islice((line for line in _lines_of(text) if line.strip()), _SCORED_LINES))
    scores = {separator: _score(lines, separator) for separator in SEPARATORS}
    if scores["\t"] > 1:  # a space beside tabs is part of a cell, if the tabs alone already set numbers apart
        scores[SPACES] = scores[WIDE_SPACES] = 0
    best = max(scores, key=scores.__getitem__)
    one_column = lines and best[0] not in lines[0] and all(is_value(line.strip()) for line in lines[1:])
    return _NO_SEPARATOR if one_column or not scores[best] else best


def _score(lines: list[str], separator: str) -> float:
    if not any(separator in line for line in lines):
        return 0
    try:
        rows = list(split(iter(lines), separator))
    except csv.Error:
        return 0
    width, even = Counter(map(len, reversed(rows))).most_common(1)[0]
    if width < 2:
        return 0
    cells = [cell.strip() for row in rows[-10:] for cell in row[:20] if len(cell) < _SCORED_CHARACTERS]
    cells = [cell for cell in cells if not is_gap(cell)]
    values = sum(map(is_value, cells)) / max(1, len(cells))
    score = even / len(rows) * (1 + values)
    if separator.startswith(" "):  # text has spaces of its own, so they need better grounds
        return score * 0.9 if values or even == len(rows) else 0
    return score


def advice(separator: str) -> str:
    """How to mend a row with the wrong number of cells."""
    if separator.startswith(" "):
        return "Between spaces, write a gap as ? and put text that has a space in quotes."
    example = "a decimal comma" if separator == "," else "the separator"
    return f"A cell that holds {example} needs quotes; or set `separator`."
