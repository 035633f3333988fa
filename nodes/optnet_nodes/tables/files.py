"""Files, told apart by their first bytes, since an extension often lies."""

import os

from optnet import InputError
from optnet.reading import read_bytes

from .frames import frame_sheet
from .settings import TableSettings
from .sheet import Sheet, check_size

MAX_BYTES = 4 << 30
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NOT_TABLES = {
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b'{"': "JSON",
    b"{\n": "JSON",
    b"[{": "JSON",
    b"[\n": "JSON",
    b"\x93numpy": "a NumPy file",
    b"version https://git-lfs": "a Git LFS pointer",
}


def sheet_names(path: str | os.PathLike[str]) -> list[str]:
    """The sheets of a workbook. Any other file has none."""
    content = read_bytes(path, MAX_BYTES, "a table")
    if not content.startswith(_WORKBOOK):
        return []
    from .workbooks import sheets_of

    return sheets_of(content, str(path))


def read_file(path: str | os.PathLike[str], settings: TableSettings, as_written: bool) -> Sheet:
    """Read a text file, a workbook or a Parquet file."""
    name, content = os.fspath(path), read_bytes(path, MAX_BYTES, "a table")
    if content.startswith(_WORKBOOK):
        from .workbooks import read_workbook

        return read_workbook(content, name, settings)
    if content.startswith(b"PAR1") and not content[4:5].decode("latin-1").isprintable():
        return _read_parquet(content, name)
    for start, what in _NOT_TABLES.items():
        if content[:30].lower().startswith(start.lower()):
            raise InputError(f"{name} is {what}, not a table; give CSV, text, Excel or Parquet", located=True)
    from .delimited import read_delimited

    return read_delimited(content, name, settings, as_written)


def _read_parquet(content: bytes, name: str) -> Sheet:
    import polars as pl

    try:
        scan = pl.scan_parquet(content).select(pl.exclude(r"^__index_level_\d+__$"))
        check_size(name, pl.scan_parquet(content).select(pl.len()).collect().item(), len(scan.collect_schema()))
        sheet = frame_sheet(scan.collect(), name)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise InputError(f"cannot read {name} as Parquet; is it damaged? ({error})", located=True) from None
    sheet.about = "Parquet"
    return sheet
