from contextlib import nullcontext

import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors.numpy import load

from orchestrator import plan_sweep, run_sweep
from orchestrator.planning.resources import this_machine
from orchestrator.stages.detect import Detect
from orchestrator.stages.train import Training

# In batches of five, the workers get unequal shares, and the last batch leaves one of them without a row.
ROWS = [(f"{'very ' * (row % 4)}{'good' if row % 2 else 'bad'} film", "ab"[row % 2 ^ (row < 3)]) for row in range(11)]


@pytest.mark.slow
@pytest.mark.skipif(this_machine().cpus < 2, reason="two workers need two CPUs")
def test_two_workers_under_ray_train_give_the_weights_errors_and_metrics_of_one(
    without_ray, sweep_of, write_splits, counted_figures, tmp_path
):
    write_splits(tmp_path / "data", ROWS)

    def run(workers):
        sweep = sweep_of(
            tmp_path,
            train={"optimizer": "sgd", "lr": 0.01, "clip_norm": 1, "epochs": 2, "batch_size": 5, "precision": "fp32"},
            methods={"jtt": {"lambda_up": 2.5, "upweight_by": "loss"}},
            resources={"workers": workers, "gpus_per_worker": 0},
        )
        out = tmp_path / f"runs-{workers}"
        with without_ray() if workers == 1 else nullcontext():
            (trial,) = run_sweep(sweep, out)["trials"]
        assert trial["error"] is None
        plan = plan_sweep(sweep, out)
        lineage = plan.graph.lineage(*sweep.trials)
        assert [plan.store.info(each.id)["ran_on"]["workers"] for each in lineage.all(Training)] == [workers] * 2
        assert pq.read_table(plan.folder / trial["predictions"]["test"])["row"].to_pylist() == list(range(11))
        weights = [load(plan.store.read(each.id, "model.safetensors")) for each in lineage.all(Training)]
        errors = plan.store.read_array(lineage.first(Detect).id, "flag-error_set").tolist()
        return counted_figures(trial), errors, weights

    (metrics, errors, weights), (ddp_metrics, ddp_errors, ddp_weights) = run(1), run(2)
    assert (ddp_metrics, ddp_errors) == (metrics, errors)
    assert max(np.abs(weights[0][name] - weights[1][name]).max() for name in weights[0]) > 1e-3
    for one, two in zip(weights, ddp_weights, strict=True):
        for name in one:
            np.testing.assert_allclose(two[name], one[name], atol=1e-5, err_msg=name)
