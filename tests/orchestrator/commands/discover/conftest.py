import json
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from orchestrator.cli import main
from tests.failing_rows import failing_rows


@pytest.fixture
def rows():
    return failing_rows()


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `discover` on rows that it saves as rows.csv. The result has `json`, if the findings were written."""
    monkeypatch.chdir(tmp_path)

    def invoke(rows, *arguments, status=0):
        if not isinstance(rows, str):
            pd.DataFrame(rows).to_csv("rows.csv", index=False)
        file = rows if isinstance(rows, str) else "rows.csv"
        result = CliRunner().invoke(main, ["discover", file, *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        if status == 0:
            result.json = json.loads(Path(result.stdout.split("Findings: ")[1].splitlines()[0]).read_text("utf-8"))
        return result

    return invoke
