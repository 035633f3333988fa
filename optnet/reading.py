"""Users' files, as bytes and as text."""

import gzip
import os
import zlib
from pathlib import Path

from charset_normalizer import from_bytes

from .errors import InputError

_PIECE_BYTES = 256 << 20


def read_bytes(path: str | os.PathLike[str], limit: int, what: str) -> bytes:
    """A file's content, unpacked if it is gzipped. `what` it holds is for the refusal past `limit` bytes."""
    pieces: list[bytes] = []
    try:
        with Path(path).expanduser().open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > limit
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            while not too_large and (piece := stream.read(min(limit + 1, _PIECE_BYTES))):
                pieces.append(piece)
                too_large = sum(map(len, pieces)) > limit
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if too_large:
        raise InputError(f"{path} is larger than the limit of {limit >> 20:,} MiB for {what}", located=True)
    return b"".join(pieces)


def decode(content: bytes, name: object, encoding: str | None = None) -> str:
    """The text of a file in UTF-8, UTF-16 or cp1252, or in the encoding given."""
    candidates = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    # With next to no sample to judge by, the first encoding that decodes wins; judging misreads some UTF-8.
    best = from_bytes(content, cp_isolation=candidates, threshold=10, steps=1, chunk_size=1).best()
    if best is None:
        raise InputError(f"{name} is not text in {encoding or 'UTF-8, UTF-16 or cp1252'}")
    return str(best)
