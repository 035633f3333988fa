"""Text files, plain or gzipped, and errors that name their lines."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from optnet import InputError, unknown

from ..data_files import read_problem_text


@dataclass(frozen=True)
class TextFile:
    """A file's text, with every line ending as a newline."""

    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path, read_problem_text(path))

    @property
    def name(self) -> str:
        return self.path.name.partition(".")[0]

    def lines(self, comment: str) -> Iterator[tuple[int, str]]:
        """The lines that hold more than a comment, with their numbers."""
        for number, line in enumerate(self.text.split("\n"), 1):
            if content := line.partition(comment)[0].strip():
                yield number, content

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def error(self, line: int, cause: object) -> InputError:
        return InputError(f"{self.path}:{line}: {cause}", located=True)

    def number(self, line: int, what: str, word: object, signed: bool = False) -> float:
        """A finite number, which is not negative unless `signed`."""
        try:
            value = float(word)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            value = math.nan
        if not math.isfinite(value):
            raise self.error(line, f"the {what} must be a number, not {word!r}")
        if value < 0 and not signed:
            raise self.error(line, f"the {what} must not be negative, but is {word}")
        return value

    def positive(self, line: int, what: str, word: object) -> float:
        if not (value := self.number(line, what, word)):
            raise self.error(line, f"the {what} must be greater than 0")
        return value

    def node(self, line: int, name: str, positions: Mapping[str, int]) -> int:
        """The position of a node that the file has declared."""
        if name not in positions:
            raise self.error(line, unknown("node", name, positions))
        return positions[name]
