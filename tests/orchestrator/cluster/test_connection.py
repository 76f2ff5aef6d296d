from pathlib import Path

import pytest

from orchestrator.cluster.connection import _explained
from trainers.errors import TrainingError

TIMED_OUT = "The current node timed out during startup. "


def test_a_start_that_times_out_is_explained_and_no_other_error_is():
    from ray._private import node

    assert TIMED_OUT in Path(node.__file__).read_text("utf-8")
    with pytest.raises(TrainingError, match="busy machine"), _explained():
        raise Exception(TIMED_OUT)
    with pytest.raises(ValueError, match="other"), _explained():
        raise ValueError("other")
