from mlflow import MlflowClient

from orchestrator.store.root import Root
from orchestrator.tracking.mirror import Mirror
from orchestrator.tracking.records import Record
from orchestrator.tracking.server import database_uri


def test_a_mirror_searches_for_a_new_run_only_once_another_has_added_one(tmp_path, monkeypatch):
    def copy(mirror, key):
        mirror.copy(Record("study", "parent", key, key, "FINISHED", {}, {}))

    one, two = (Mirror(Root.at(tmp_path), "study", "parent") for _ in range(2))
    with monkeypatch.context() as patch:
        patch.delattr(MlflowClient, "search_runs")
        copy(one, "a")
        copy(one, "b")
    for mirror, key in [(two, "c"), (two, "a"), (one, "d"), (one, "c"), (two, "d"), (two, "b")]:
        copy(mirror, key)
    assert one.run_ids == two.run_ids
    runs = MlflowClient(database_uri(tmp_path)).search_runs(["1"])
    assert sorted(run.info.run_name for run in runs) == [*"abcd", "study"]
