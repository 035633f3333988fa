"""Files that appear whole or not at all, and messages saved in them."""

import json
import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ..errors import InputError, StorageError
from .codec import from_tree, to_tree

FORMAT = 1
"""Of run folders and saved messages. Raise it, and migrate, when a saved field goes or changes its meaning."""
RESULT_FILE = "result.npz"


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a file for writing that replaces `path` only once it is complete."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.draft")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def check_format(version: object, path: Path) -> None:
    if version != FORMAT:
        raise InputError(f"{path} has format version {version}, and this optnet reads {FORMAT}; upgrade optnet")


def save(value: object, path: str | os.PathLike[str]) -> None:
    """Save a message, such as a model or a result, as an .npz archive of JSON and arrays."""
    arrays: list[Any] = []
    tree = json.dumps({"format": FORMAT, "value": to_tree(value, arrays)})
    with atomic(Path(path)) as file:
        np.savez(file, *arrays, json=np.frombuffer(tree.encode(), np.uint8))


def restore(path: str | os.PathLike[str]) -> Any:
    """What `save` wrote, or the result in a run folder. Nothing in the file is unpickled or run."""
    file = Path(path, RESULT_FILE) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        unfinished = Path(path, "run.json").is_file()
        raise InputError(f"{path} holds no saved result" + (f"; finish it with: optnet resume {path}" * unfinished))
    try:
        with zipfile.ZipFile(file) as archive:
            members = {name: np.lib.format.read_array(archive.open(name)) for name in archive.namelist()}
        saved = json.loads(members.pop("json.npy").tobytes())
        check_format(saved["format"], file)
        return from_tree(saved["value"], [members[f"arr_{index}.npy"] for index in range(len(members))])
    except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot open {file}: {error}") from error
