"""How gaps, numbers and dates are spelled. Each pattern suits both Python's `re` and Polars."""

import re
from collections.abc import Iterable

GAPS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "NaT", "\\N")
"""What means a gap in any column."""
NUMBER_GAP = (
    r"(?i)(|\?+|-+|[\u2013\u2014]|\.{1,3}|n[./]?a\.?|n\.[dv]\.|k\.a\.|-?nan|nat|<na>|null|none|nil|missing|unknown|\\n"
    r"|#[a-z/0]+[!?]|#n/a|#nv)"
)
"""What means a gap among numbers or dates, where it cannot be a class. It includes a spreadsheet's errors."""
UNIT = r"[^\d\s.,:+()-][^\d,:]{0,11}[23]?"
CURRENCY = r"[A-Z]{0,2}[$€£¥₹]"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY = (
    r"(?i)(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|(19|20)\d\d-(0\d|1[0-2])"
    rf"|(\d\d?[- ])?{_MONTH}[- ](\d{{4}}|\d\d)|{_MONTH} \d\d?,? \d{{4}})"
)
TIME = r"(?P<joint>T|,? )\d\d?:\d\d(?P<seconds>:\d\d(\.\d+)?)?(?P<half> ?[ap]m)?(?P<zone> ?(Z|UTC|[-+]\d\d(:?\d\d)?))?"
DATE = re.compile(f"{DAY}({TIME})?")


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark, and perhaps the other mark, a space or an apostrophe between thousands."""
    group = f"[{',' if decimal == '.' else '.'} '\u2019]"
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+{group}[0-9]{{3}})"
    return rf"[-+]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?"


_NUMBER = {decimal: re.compile(number_pattern(decimal)) for decimal in ".,"}
_GAP = re.compile(NUMBER_GAP)
_DIGITS = "|".join(map(number_pattern, ".,")).replace("[0-9]", r"\d").replace(" '", r"\s'")
_DECORATED = re.compile(
    rf"[-+\u2212(]?({CURRENCY} ?)?\u2212?({_DIGITS})[-)]?(\s{UNIT}|[%€$£])?|(?i:true|false|[-+]?inf)"
)


def is_gap(cell: str) -> bool:
    """Whether the cell would be a gap among numbers."""
    return bool(_GAP.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Whether the cell looks like a number or a date, as a column's name seldom does."""
    return cell.lstrip("-").replace(".", "", 1).isdecimal() or bool(_DECORATED.fullmatch(cell) or DATE.fullmatch(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that the cells prove, as 0.5 and 12,25 do and 1,234 does not."""
    proved = set()
    for cell in cells:
        if "." in proved and "," not in cell and cell.count(".") < 2:
            continue  # it can prove nothing new
        point, comma = (bool(pattern.fullmatch(cell)) for pattern in _NUMBER.values())
        if point != comma:
            proved.add("." if point else ",")
    return proved.pop() if len(proved) == 1 else None
