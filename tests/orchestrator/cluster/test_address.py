import sys

import pytest
import ray

from orchestrator.cluster.address import cluster_address


@pytest.mark.parametrize(
    ("platform", "variable", "found"),
    [("linux", "TMPDIR", True), ("darwin", "TMPDIR", False), ("darwin", "RAY_TMPDIR", True)],
)
def test_a_started_cluster_is_looked_for_where_ray_writes_its_address(monkeypatch, tmp_path, platform, variable, found):
    assert not ray.is_initialized()
    monkeypatch.delenv("RAY_ADDRESS")
    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    monkeypatch.setattr(sys, "platform", platform)
    (tmp_path / "ray").mkdir()
    (tmp_path / "ray/ray_current_cluster").write_text(address := "head:6379")
    # Only this one answers. A cluster of the developer's own, whose address is in /tmp, is left alone.
    monkeypatch.setattr("orchestrator.cluster.address._unreachable", lambda each: each != address)
    assert cluster_address(None) == (address if found else None)
