import json
from pathlib import Path

import pytest

from tests.failing_rows import failing_rows


@pytest.fixture
def rows():
    return failing_rows()


@pytest.fixture
def command(run_on_rows):
    """Runs `discover`. The result has `json`, if the findings were written."""

    def invoke(rows, *arguments, status=0):
        result = run_on_rows("discover", rows, arguments, status)
        if status == 0:
            result.json = json.loads(Path(result.stdout.split("Findings: ")[1].splitlines()[0]).read_text("utf-8"))
        return result

    return invoke
