"""Reads tables that are already in memory: a pandas DataFrame, a `datasets.Dataset`, or any Arrow data."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from trainers.data.formats.cells import spelled
from trainers.data.formats.columnar import batch_records
from trainers.data.formats.limits import Bounds
from trainers.data.formats.records import Records
from trainers.data.formats.table import Wanted
from trainers.errors import InputError, listed


def is_frame(data: Any) -> bool:
    """Whether `data` is one table that `to_arrow` takes."""
    return _is_from(data, "pandas", "DataFrame") or _is_from(data, "datasets", "Dataset") or _is_arrow(data)


def to_arrow(data: Any, key: str) -> pa.Table:
    """The rows as they stand, after any filter or shuffle. `key` is the argument or setting that errors name.

    The names of a `datasets` object's classes go into the schema, as in the files that it saves.
    """
    if _is_from(data, "pandas", "DataFrame"):
        levels = [name for name in data.index.names if name is not None and name not in data.columns]
        columns = [*data.items(), *((name, data.index.get_level_values(name)) for name in levels)]
        return pa.table([_array(values) for _, values in columns], names=[str(name) for name, _ in columns])
    if _is_from(data, "datasets", "Dataset"):
        return data.with_format("arrow")[:].replace_schema_metadata(data.features.arrow_schema.metadata)
    if _is_arrow(data):
        return pa.table(data)
    if _is_from(data, "datasets", "DatasetDict"):
        raise InputError(f"{key} has several splits, {listed(list(map(str, data)))}. Give one of them.")
    raise InputError(f"{key} must be a path, a pandas DataFrame or a datasets.Dataset, not {type(data).__name__}.")


def table_records(table: pa.Table, wanted: Wanted, origin: str, whole: bool = False, named: bool = True) -> Records:
    """The header and the records of a table. If `named`, any class names stand in place of their ids."""

    def batches(columns: list[str]) -> Any:
        return (table if len(columns) == table.num_columns else table.select(columns)).to_batches()

    # A table in memory unpacks to nothing larger, however often its categories repeat.
    bounds = Bounds(origin, packed=2**62)
    return batch_records(table.schema, batches, replace(wanted, class_names=named), bounds, whole)


def _array(values: Any) -> Any:
    """A column of mixed types, such as 1 and "other", is spelled as a CSV file would hold it."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        texts = (None if blank else spelled(value) for value, blank in zip(values, values.isna(), strict=True))
        return pa.array([text and text.encode(errors="replace").decode() for text in texts], pa.large_string())


def _is_arrow(data: Any) -> bool:
    return hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema")


def _is_from(data: Any, package: str, name: str) -> bool:
    """As `isinstance`, without importing a package that is slow to load, or not installed."""
    return any(each.__name__ == name and each.__module__.split(".")[0] == package for each in type(data).__mro__)
