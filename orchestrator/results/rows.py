"""The rows that a sweep used, kept beside its results, so that reports, audits and comparisons need no data files."""

import io
import json
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from orchestrator.results.hashes import read_checked, renew_hashes
from orchestrator.results.records import Results
from orchestrator.store.root import Root, StoreError
from trainers.data.split import Split
from trainers.errors import InputError
from trainers.metrics.truth import GroundTruth

T = TypeVar("T")

ROWS_FORMAT = 1
KEPT_SPLITS = ("train", "validation", "test")  # the results of earlier releases lack the validation rows


def rows_paths(key: str) -> dict[str, str]:
    return {split: f"rows/{key}-{split}.parquet" for split in KEPT_SPLITS}


def write_rows(root: Root, name: str, key: str, splits: Mapping[str, Split]) -> dict[str, str]:
    """Writes the rows of each split. Returns their paths, relative to the sweep's folder."""
    paths = {split: path for split, path in rows_paths(key).items() if split in splits}
    for split, path in paths.items():
        own, truth = splits[split], splits[split].truth
        columns = {
            "row": own.rows,
            "file_row": own.numbers,
            **dict(zip(("text", "text_pair"), own.texts, strict=False)),
            "label_id": truth.labels,
            "group_id": truth.groups,
            **{f"in_{i}": mask for i, mask in enumerate(() if truth.overlapping is None else truth.overlapping.T)},
            **({} if truth.clusters is None else {"cluster_id": truth.clusters}),
        }
        metadata = {"robust_sweep.format": str(ROWS_FORMAT), "train_sizes": json.dumps(truth.train_sizes.tolist())}
        write_parquet(root, f"{name}/{path}", pa.table(columns, metadata=metadata), compression="zstd")
    renew_hashes(root.child(name), paths.values())
    return paths


def read_rows(folder: Root, results: Results, split: str) -> Split:
    return read_parquet(folder, results.rows[split], lambda table: _split(table, results))


def _split(table: pa.Table, results: Results) -> Split:
    masks = [table[name].to_numpy() for name in table.column_names if name.startswith("in_")]
    truth = GroundTruth(
        table["label_id"].to_numpy(),
        table["group_id"].to_numpy(),
        list(results.groups),
        np.array(json.loads(table.schema.metadata[b"train_sizes"])),
        results.settings.data.groups.min_size,
        np.stack(masks, axis=1) if masks else None,
        clusters=table["cluster_id"].to_numpy() if "cluster_id" in table.column_names else None,
        positive=None if results.positive is None else results.classes.index(results.positive),
    )
    texts = [table[name].to_pylist() for name in ("text", "text_pair") if name in table.column_names]
    return Split(table["row"].to_numpy(), table["file_row"].to_pylist(), texts, truth, results.classes)


def write_parquet(root: Root, path: str, table: pa.Table, compression: str = "snappy") -> None:
    pq.write_table(table, stream := io.BytesIO(), compression=compression)
    root.keep(path, stream.getvalue())


def read_parquet(folder: Root, path: str, convert: Callable[[pa.Table], T]) -> T:
    """Damage to a file without a hash may show only as its table is converted."""
    try:
        return convert(pq.ParquetFile(pa.BufferReader(read_checked(folder, path))).read())
    except StoreError:
        raise
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{folder.shown(path)} is missing or damaged. Run the sweep again to fix it.") from error
