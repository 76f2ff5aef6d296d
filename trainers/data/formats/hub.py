"""Reads a data set from the Hugging Face Hub."""

import os
from dataclasses import replace
from typing import Any

from trainers.data.download import offline_advice
from trainers.data.formats.columnar import batch_records
from trainers.data.formats.limits import Bounds
from trainers.data.formats.records import Records
from trainers.data.formats.table import Wanted
from trainers.errors import InputError, first_line


def load_hub(key: str, name: str, subset: str | None, **options: str | None) -> Any:
    """Loads a data set with `datasets`. `key` is the block of the sweep file that errors name."""
    os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
    import datasets

    try:
        return datasets.load_dataset(name, subset, **options)
    except Exception as error:  # each builder and the HTTP library have errors of their own
        advice = offline_advice() or f"Check the name, {key}.subset and the connection."
        raise InputError(
            f"{key}.source: {name!r} is not a folder, and does not load from the Hugging Face Hub "
            f"({first_line(error)}). {advice}"
        ) from error


def hub_records(rows: Any, wanted: Wanted, origin: str, whole: bool = False) -> Records:
    """The header and the records of one loaded split, with class names in place of their ids."""
    table = rows.data.table

    def batches(columns: list[str]) -> Any:
        return table.select(columns).to_batches()

    bounds = Bounds(origin, packed=table.nbytes)
    return batch_records(rows.features.arrow_schema, batches, replace(wanted, class_names=True), bounds, whole)
