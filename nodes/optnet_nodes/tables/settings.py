"""The settings that say how to read a table where the file itself does not."""

import codecs
import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, field_validator

from optnet import Message
from optnet.validation import validated

_SEPARATOR_WORDS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " ", "pipe": "|"}


def _as_texts(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list | tuple) else [value])]


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


class TableSettings(Message):
    """How to read a table. Whatever is left out is found from the content."""

    sheet: str | None = None
    """The sheet of a workbook, by name or counted from 1."""
    encoding: str | None = None
    """The encoding of text that is not UTF-8, UTF-16 or cp1252."""
    separator: str | None = None
    """The character between cells, or `tab` or `space`."""
    skip: NonNegativeInt | None = None
    """How many lines stand above the table."""
    header: bool | None = None
    """Whether the table's first row holds the column names."""
    names: Texts = ()
    """Names for all the columns, in order."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, which settles what 1,234 and 1.234 mean."""
    date_order: Literal["day-first", "month-first"] | None = None
    """What 01/02/2024 means."""
    missing: Texts = ()
    """More spellings of a gap, such as -999."""
    text: Texts = ()
    """Columns to keep as text, exactly as written."""

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator is not None:
            separator = _SEPARATOR_WORDS.get(separator.lower(), separator)
            if len(separator.encode()) != 1 or separator in '"\r\n':
                raise ValueError(f"expected one ASCII character, `tab` or `space`, not {separator!r}")
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"unknown encoding {encoding!r}; examples are cp1250, cp1251 and shift_jis") from None


def split_settings(given: Any) -> tuple[Any, TableSettings]:
    """The source and its settings. A mapping whose `source` is a plain column is itself the table."""
    if isinstance(given, Mapping) and _is_table(given.get("source")):
        settings = {key: value for key, value in given.items() if key != "source"}
        return given["source"], validated(TableSettings, settings, "table setting")
    return given, TableSettings()


def _is_table(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], list | tuple | Mapping)
    return isinstance(value, str | os.PathLike | Mapping | Message) or len(getattr(value, "shape", ())) == 2
