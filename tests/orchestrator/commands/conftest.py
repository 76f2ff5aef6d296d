import pandas as pd
import pytest
from click.testing import CliRunner

from orchestrator.cli import main


@pytest.fixture
def run_on_rows(tmp_path, monkeypatch):
    """Runs a command in a new folder, on a file or on rows that it saves as rows.csv."""
    monkeypatch.chdir(tmp_path)

    def invoke(name, rows, arguments, status):
        if not isinstance(rows, str):
            pd.DataFrame(rows).to_csv("rows.csv", index=False)
        file = rows if isinstance(rows, str) else "rows.csv"
        result = CliRunner().invoke(main, [name, file, *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
