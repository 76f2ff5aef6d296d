import datasets
import pandas as pd
import pyarrow as pa
import pytest

from trainers.data.formats.frames import is_frame, table_records, to_arrow
from trainers.data.formats.readers import collect
from trainers.data.formats.table import Wanted
from trainers.errors import InputError


def cells(data, *names):
    assert is_frame(data)
    wanted = Wanted(names)
    return collect(table_records(to_arrow(data, "data"), wanted, "data"), wanted, "data").columns


def test_a_data_frame_is_read_as_its_csv_would_be():
    frame = pd.DataFrame(
        {
            "mixed": [1, "other", None],
            7: [0.5, float("nan"), 2.0],
            "kind": pd.Categorical(["a", None, "a"]),
            "flag": [True, False, True],
            "unwanted": [object(), {"a": 1}, 3],
        },
        index=pd.Index(["x", "y", "z"], name="id"),
    )
    assert cells(frame, "mixed", "7", "kind", "flag", "id") == {
        "mixed": ["1", "other", ""],
        "7": ["0.5", "", "2.0"],
        "kind": ["a", "", "a"],
        "flag": ["true", "false", "true"],
        "id": ["x", "y", "z"],
    }


def test_a_data_set_is_read_after_its_selection_and_with_its_class_names():
    rows = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [0, 0, 1]})
    rows = rows.cast_column("label", datasets.ClassLabel(names=["ham", "spam"])).select([2, 0])
    assert cells(rows, "text", "label") == {"text": ["c", "a"], "label": ["spam", "ham"]}
    with pytest.raises(InputError, match="data has several splits, 'train', 'test'"):
        to_arrow(datasets.DatasetDict(train=rows, test=rows), "data")


def test_arrow_data_is_taken_and_anything_else_is_refused():
    assert cells(pa.table({"text": ["a"]}), "text") == {"text": ["a"]}
    assert not is_frame(pd.Series(["a"]))
    with pytest.raises(InputError, match="not Series"):
        to_arrow(pd.Series(["a"]), "data")
