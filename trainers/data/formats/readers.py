"""Reads one file of any known format. Cells stay as typed: `NA` and `007` are text."""

import codecs
import io
import lzma
import math
import re
import zipfile
import zlib
from contextlib import ExitStack
from importlib.resources.abc import Traversable
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from trainers.data.formats.cells import as_text
from trainers.data.formats.columnar import arrow_records, parquet_records
from trainers.data.formats.delimited import delimited_records
from trainers.data.formats.fasttext import fasttext_records, is_fasttext
from trainers.data.formats.json_files import json_records
from trainers.data.formats.kinds import COMPRESSIONS, FORMATS, PLAIN_TEXT, name_parts, why_unread
from trainers.data.formats.limits import MAX_LINE_CHARACTERS, MAX_ROWS, Bounds
from trainers.data.formats.oddities import oddities
from trainers.data.formats.records import Records
from trainers.data.formats.table import Table, Wanted
from trainers.errors import InputError, first_line

_CHUNK_ROWS = 16_384
_JSON_START = re.compile(r'[\s\[]*\{\s*"[^"]*"\s*:')
_BINARY_STARTS = {b"PK\x03\x04": ".xlsx or .zip", b"\xd0\xcf\x11\xe0": ".xls", b"\x1f\x8b": ".gz"}
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException, UnicodeError)


def split_name(file_name: str) -> tuple[str, str] | None:
    """A file's stem and format: `("train", "jsonl")` for `Train.jsonl.gz`, and None for no known format."""
    stem, suffix, _ = name_parts(file_name)
    return (stem, suffix) if suffix in FORMATS else None


def read_table(file: Traversable, wanted: Wanted) -> Table:
    """Reads the wanted columns of a file into memory."""
    return collect(stream_records(file, wanted), wanted, str(file))


def collect(records: Records, wanted: Wanted, origin: str) -> Table:
    """The wanted columns of any reader's records, as text."""
    found = wanted.locate(next(records)[1], origin)
    places = {name: place for name, place in found.items() if name not in wanted.unkept}
    columns: dict[str, list[str]] = {name: [] for name in places}
    numbers: list[int] = []
    while True:
        start, chunk = len(numbers), {name: list[Any]() for name in places}
        for number, cells in islice(records, _CHUNK_ROWS):
            numbers.append(number)
            for name, place in places.items():
                chunk[name].append(cells[place])
        if len(numbers) == start:
            break
        for name, values in chunk.items():
            texts = as_text(values, name, origin, start + 1)
            columns[name] += map(dict[str, str]().setdefault, texts, texts)  # equal cells share one string
    table = Table(origin, columns, numbers=numbers)
    for warning in oddities(table):
        wanted.note(warning)
    return table


def stream_records(file: Traversable, wanted: Wanted, whole: bool = False, any_length: bool = False) -> Records:
    """The header and the records of a file of any known format.

    Holds only a few records at a time, unless the file is one JSON value. Unless `whole` is set, columns that are not
    wanted may be left out. `any_length` lifts the limit on rows, for a caller that keeps none.
    """
    origin, (_, suffix, compression) = str(file), name_parts(file.name)
    kind = "text" if suffix in PLAIN_TEXT else FORMATS.get(suffix)
    if not file.is_file():
        raise InputError(f"There is no file {origin}.")
    if kind is None:
        raise InputError(f"{origin} {why_unread(suffix)}")
    if wanted.sheet is not None and kind != "workbook":
        raise InputError(f"{origin} is not a workbook, so a sheet has no effect. Remove data.sheet, or --sheet.")
    with ExitStack() as stack:
        try:
            stream = raw = stack.enter_context(file.open("rb"))
            bounds = _bounds(file, raw, math.inf if any_length else MAX_ROWS)
            if compression:
                stream = stack.enter_context(COMPRESSIONS[compression](raw))
            if compression or kind in ("text", "json"):
                bounds.scan(stream, raw.tell)
            if kind == "workbook":
                from trainers.data.formats.workbook import workbook_records

                yield from workbook_records(stream, wanted, bounds)
            elif kind in ("parquet", "arrow"):
                yield from (parquet_records if kind == "parquet" else arrow_records)(stream, wanted, bounds, whole)
            else:
                yield from _text_records(stream, kind, wanted, origin, whole)
        except RecursionError as error:
            raise InputError(f"{origin} has values that are nested past the limit. Flatten them.") from error
        except _DAMAGED as error:
            raise InputError(f"{origin} cannot be read: {first_line(error)}") from error


def _bounds(file: Traversable, raw: IO[bytes], most_rows: float) -> Bounds:
    if isinstance(file, zipfile.Path):
        member = file.root.getinfo(file.at)
        bounds = Bounds(str(file), member.compress_size, most_rows)
        bounds.check(member.file_size)
    else:
        bounds = Bounds(str(file), raw.seek(0, io.SEEK_END), most_rows)
        raw.seek(0)
    return bounds


def _text_records(stream: IO[bytes], kind: str, wanted: Wanted, origin: str, whole: bool) -> Records:
    first = stream.read(4)
    stream.seek(0)
    for magic, suffix in _BINARY_STARTS.items():
        if first.startswith(magic):
            raise InputError(f"{origin} is not text, but a {suffix} file. End its name so.")
    try:
        utf8 = codecs.lookup(wanted.encoding or "utf-8").name in ("utf-8", "utf-8-sig")
        text = io.TextIOWrapper(stream, encoding="utf-8-sig" if utf8 else wanted.encoding, newline="")
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{wanted.encoding!r} is not a known encoding. Set --encoding or data.encoding to one such as "
            "utf-8, cp1252, utf-16, shift_jis or gb18030."
        ) from error
    with text:
        try:
            start = text.read(10_000)
            text.seek(0)
            if kind == "json" or _JSON_START.match(start):
                yield from json_records(text, wanted, origin, whole)
            elif is_fasttext(start):
                yield from fasttext_records(text, origin)
            else:
                yield from delimited_records(text, wanted, origin)
        except UnicodeError as error:
            if not utf8:
                raise InputError(
                    f"{origin} is not {wanted.encoding} ({first_line(error)}). Check --encoding or data.encoding."
                ) from error
            raise InputError(
                f"{origin}, line {_line_not_in_utf8(stream)}: the file is not UTF-8. Save it as UTF-8, or name its "
                "encoding with --encoding or data.encoding: Excel on Windows often writes cp1252, or else utf-16."
            ) from error


def _line_not_in_utf8(stream: IO[bytes]) -> int:
    stream.seek(0)
    lines = enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS), b""), start=1)
    return next((number for number, line in lines if line.decode(errors="ignore").encode() != line), 1)
