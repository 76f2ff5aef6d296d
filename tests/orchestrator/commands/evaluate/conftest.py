import json

import pandas as pd
import pytest
from click.testing import CliRunner

from orchestrator.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `evaluate` on rows that it saves as rows.csv. The result has `json`, if `out` was written."""
    monkeypatch.chdir(tmp_path)

    def invoke(rows, *arguments, status=0):
        if not isinstance(rows, str):
            pd.DataFrame(rows).to_csv("rows.csv", index=False)
        file = rows if isinstance(rows, str) else "rows.csv"
        result = CliRunner().invoke(main, ["evaluate", file, *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        if (path := tmp_path / "out" / "evaluation.json").is_file():
            result.json = json.loads(path.read_text("utf-8"))
        return result

    return invoke
