import json

import pytest


@pytest.fixture
def command(tmp_path, run_on_rows):
    """Runs `evaluate`. The result has `json`, if `out` was written."""

    def invoke(rows, *arguments, status=0):
        result = run_on_rows("evaluate", rows, arguments, status)
        if (path := tmp_path / "out" / "evaluation.json").is_file():
            result.json = json.loads(path.read_text("utf-8"))
        return result

    return invoke
