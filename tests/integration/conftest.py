import json

import pytest

from orchestrator import load_sweep


@pytest.fixture(scope="session")
def sweep_of(tiny):
    """Writes `FOLDER/study.yaml` for BERT-tiny and the splits in `FOLDER/data`, and loads it."""

    def write(folder, data=(), **keys):
        document = {
            "data": {"source": "data", "text": "text", **dict(data)},
            "model": tiny.settings.model_dump(),
            **keys,
        }
        (folder / "study.yaml").write_text(json.dumps(document))
        return load_sweep(folder / "study.yaml")

    return write
