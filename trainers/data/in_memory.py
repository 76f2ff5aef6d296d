"""Keeps a table that a program gave in memory as a Parquet file, so that a sweep can name it like any other."""

import hashlib
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq

from trainers.data.download import cache_folder
from trainers.errors import InputError, first_line

FOLDER = "in-memory"  # in the cache: DIGEST/KEY.parquet, or DIGEST/KEY/SPLIT.parquet


def keep_table(table: pa.Table, key: str) -> Path:
    """The path of a file with these rows. `key` is the setting that holds them, by which messages will name them."""
    name = f"{quote(key, safe='')}.parquet"
    return _keep({name: table}, key) / name


def keep_splits(tables: Mapping[str, pa.Table], key: str) -> Path:
    """The path of a folder with a file for each of these splits."""
    name = quote(key, safe="")
    return _keep({f"{name}/{quote(split, safe='')}.parquet": table for split, table in tables.items()}, key) / name


def has_class_names(table: pa.Table) -> bool:
    return b'"ClassLabel"' in (table.schema.metadata or {}).get(b"huggingface", b"")


@contextmanager
def named_by_key(notes: list[str]) -> Iterator[None]:
    """Makes the errors and notes of a reading name such a table by its setting, and not by its path in the cache."""
    try:
        yield
    except InputError as error:
        error.args = (_by_key(str(error)),)
        raise
    notes[:] = map(_by_key, notes)


def _by_key(message: str) -> str:
    def shown(path: re.Match[str]) -> str:
        split = f"[{unquote(path['split'])!r}]" if path["split"] else ""
        key = unquote(path["key"].removesuffix(".parquet"))
        return f"the table in {key}{split}" if Path(path[0]).exists() else path[0]

    folder = re.escape(str((cache_folder() / FOLDER).resolve()))
    return re.sub(folder + r"/\w+/(?P<key>[\w.%~-]*[\w~-])(/(?P<split>[\w.%~-]+)\.parquet)?", shown, message)


def _keep(tables: Mapping[str, pa.Table], key: str) -> Path:
    base, content = (cache_folder() / FOLDER).resolve(), hashlib.sha256()
    try:
        base.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=base) as scratch:  # only whole files are cached
            written = {name: Path(scratch, str(number)) for number, name in enumerate(tables)}
            for name, file in written.items():
                # Packed, a column that repeats itself could pass the readers' limit on how far a file may unpack.
                pq.write_table(tables[name], file, compression="none", use_dictionary=False)
                with file.open("rb") as stream:
                    content.update(name.encode() + hashlib.file_digest(stream, "sha256").digest())
            folder = base / content.hexdigest()[:24]
            for name, file in written.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                file.replace(folder / name)
    except OSError as error:
        raise InputError(
            f"{key} cannot be kept in {base} ({first_line(error)}). Set ROBUST_SWEEP_CACHE to another folder."
        ) from error
    except pa.ArrowException as error:
        raise InputError(f"{key} has a column that Parquet cannot hold ({first_line(error)}). Drop it.") from error
    return folder
