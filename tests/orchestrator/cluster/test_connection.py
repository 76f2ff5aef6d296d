from pathlib import Path

import pytest

from orchestrator.cluster.connection import _explained, _join, thread_waiting
from trainers.errors import InputError, TrainingError

TIMED_OUT = "The current node timed out during startup. "


def test_a_start_that_times_out_is_explained_and_no_other_error_is():
    from ray._private import node

    assert TIMED_OUT in Path(node.__file__).read_text("utf-8")
    with pytest.raises(TrainingError, match="busy machine"), _explained():
        raise Exception(TIMED_OUT)
    with pytest.raises(ValueError, match="other"), _explained():
        raise ValueError("other")


def test_a_cluster_of_another_ray_is_refused_with_both_versions(monkeypatch):
    from ray._private.utils import check_version_info

    cluster = {"ray_version": "2.0.0", "python_version": "3.9.1"}
    monkeypatch.setattr("ray.init", lambda address: check_version_info(cluster, "this process"))
    with pytest.raises(InputError, match=r"Ray: 2\.0\.0 Python: 3\.9\.1 .* Ray: 2\.\d\d.*Install the same"):
        _join("127.0.0.1:1")


def test_a_users_wait_policy_is_not_overruled_by_a_spin_count(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    assert "GOMP_SPINCOUNT" in thread_waiting()
    monkeypatch.setenv("OMP_WAIT_POLICY", "ACTIVE")
    assert thread_waiting() == {}
