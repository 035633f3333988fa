"""A run's folder: what it was started with, its journal while it lasts, and its result."""

import json
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import ValidationError

from .. import registry
from ..errors import InputError, StorageError
from ..inputs import build_request
from ..message import Message, plain
from ..network import as_network
from ..nodes import Node
from ..report.text import csv_text
from ..result import Result
from ..runtime.execution import Ending, Job, Resources, execute
from ..yaml_networks import load
from ..yaml_writer import dump
from .files import RESULT_FILE, atomic, check_format, restore, save, write_text
from .journal import Journal
from .manifest import Identity, Manifest

_LOCK, _NETWORK, _INPUTS, _MANIFEST, _JOURNAL = ".lock", "network.yaml", "inputs.npz", "run.json", "journal.sqlite"


def new_path(title: str) -> Path:
    """A new folder's name under `runs/`, distinct even among runs that start in the same second."""
    return Path("runs", f"{_file_name(title)}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}")


def start(path: Path, job: Job, title: str, values: Mapping[str, Any], resources: Resources) -> Ending:
    """Run a job in a new folder. `values` is its request as the user gave it, unless as a message."""
    made = not path.exists()
    _check_vacant(path)
    with _locked(path):
        _check_vacant(path)
        typed = {name: plain(value) for name, value in values.items() if _is_typed(value)}
        _save_objects(job.request, typed, path / _INPUTS)
        manifest = Manifest(
            title=title,
            seed=job.seed,
            port=job.port,
            inputs=typed,
            working_directory=str(Path.cwd()),
            node_files=[str(file) for file in registry.user_files.values()],
            identity=Identity.of(job.node, job.request),
        )
        write_text(path / _NETWORK, dump(job.node))
        _write_manifest(path, manifest)
        try:
            return _continue(path, manifest, job, resources)
        except InputError:
            if not (path / _JOURNAL).exists():  # a mistake found at once leaves nothing behind
                _discard(path, made)
            raise


def resume(path: Path, node: Node | None, resources: Resources) -> Ending:
    """Finish the run in a folder, or return its result if it has one."""
    manifest = _read_manifest(path)
    if manifest.finished:
        return Ending(restore(path))
    with _locked(path):
        loaded = {file.name for file in registry.user_files.values()}
        if node is None and (missing := [file for file in manifest.node_files if Path(file).name not in loaded]):
            options = " ".join(f"--nodes {file}" for file in missing)
            raise InputError(f"this run has nodes of your own, and a folder cannot run code by itself; add {options}")
        node = as_network(node or load(path / _NETWORK))
        objects = restore(path / _INPUTS) if (path / _INPUTS).exists() else {}
        origin = Path(manifest.working_directory)
        with chdir(origin) if origin.is_dir() and origin != Path.cwd() else nullcontext():
            request = build_request(node, manifest.port, manifest.inputs | objects)
        manifest.identity.check_same(Identity.of(node, request), path)
        return _continue(path, manifest, Job(node, manifest.port, request, manifest.seed), resources)


def json_text(reply: Message) -> str:
    """The content of `result.json`."""
    return json.dumps(reply.to_json(), allow_nan=False) + "\n"


def _continue(path: Path, manifest: Manifest, job: Job, resources: Resources) -> Ending:
    journal = Journal(path / _JOURNAL)
    try:
        ending = execute(job, resources, journal.recorder())
        manifest.finished = _write_result(path, manifest.title, job, ending) and not ending.partial
        _write_manifest(path, manifest)
    except BaseException as error:
        journal.close(flush=not isinstance(error, InputError))
        if isinstance(error, StorageError):
            raise StorageError(f"{error}. Once that is mended, go on with: optnet resume {path}") from error
        raise
    journal.close(flush=not manifest.finished)
    for leftover in [*path.glob(".*.draft"), *(path.glob(f"{_JOURNAL}*") if manifest.finished else ())]:
        leftover.unlink(missing_ok=True)
    return ending


def _write_result(path: Path, title: str, job: Job, ending: Ending) -> bool:
    """Write the result's files, and say whether the result itself can be restored from them."""
    from ..report.html import report_html

    try:
        save(ending.reply, path / RESULT_FILE)
    except ValueError:  # a reply that holds foreign objects is rebuilt from the journal instead
        restorable = False
    else:
        restorable = True
    write_text(path / "result.json", json_text(ending.reply))
    for name, grid in ending.reply.tables().items() if isinstance(ending.reply, Result) else ():
        write_text(path / f"{_file_name(name)}.csv", csv_text(grid))
    with atomic(path / "report.html") as file:
        file.write(report_html(ending.reply, job.node, ending.usage or {}, title))
    return restorable


def _save_objects(request: Message, typed: Mapping[str, Any], file: Path) -> None:
    """Keep the request's fields that were given as objects, since they cannot be read again."""
    keys = {name: request.__pydantic_fields__[name].alias or name for name in request.model_fields_set}
    if objects := {key: request[name] for name, key in keys.items() if key not in typed}:
        with suppress(ValueError):  # resuming will then name the input that it lacks
            save(objects, file)


def _discard(path: Path, folder_too: bool) -> None:
    with suppress(OSError):
        for name in (_MANIFEST, _NETWORK, _INPUTS, _LOCK):
            (path / name).unlink(missing_ok=True)
        if folder_too:
            path.rmdir()


def _file_name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)


def _is_typed(value: object) -> bool:
    """Whether JSON holds the value as it is. Files are then read again on resuming, so that a change shows."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_typed(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_typed, value))
    if isinstance(value, int | float):
        return str(plain(value)) == str(value) == json.dumps(value).capitalize()
    return isinstance(value, str | Path | None)


def _check_vacant(path: Path) -> None:
    if not path.exists():
        return
    names = {entry.name for entry in path.iterdir() if entry.suffix != ".draft"} if path.is_dir() else {path.name}
    # A run that was killed before it wrote its manifest had not begun.
    if names and not (_LOCK in names and names <= {_LOCK, _NETWORK, _INPUTS}):
        hint = f", or continue its run with: optnet resume {path}" if _MANIFEST in names else ""
        raise InputError(f"{path} exists and is not empty; choose another folder{hint}")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = FileLock(path / _LOCK, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another process is running in {path}") from None
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


def _write_manifest(path: Path, manifest: Manifest) -> None:
    write_text(path / _MANIFEST, json.dumps(manifest.model_dump(), indent=2) + "\n")


def _read_manifest(path: Path) -> Manifest:
    file = path / _MANIFEST
    if not file.is_file():
        raise InputError(f"{path} is not a run folder: it has no {_MANIFEST}")
    try:
        content = json.loads(file.read_bytes())
        check_format(content["format"], path)
        return Manifest.model_validate(content)
    except (json.JSONDecodeError, UnicodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{file} is damaged: {error}") from None
