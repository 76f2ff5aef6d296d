"""What the released code does for these tests, in the working folder. `studies.run_as_released` starts it."""

import json
import os
import sys
from pathlib import Path

import studies

import orchestrator


def pins(folder, release):
    keys = {case: studies.key_digests(case, folder) for case in (*studies.VARIANTS, *studies.READY_SWEEPS)}
    curves = {name: [round(loss, 6) for loss in curve] for name, curve in studies.loss_curves(folder).items()}
    for name, values in {"keys": keys, "curves": curves}.items():
        lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in values.items())
        (studies.HERE / f"{name}.json").write_text(f"{{\n{lines}\n}}\n")


def roots(folder, release):
    """Two of them, so that the stages of the sweep without `ood` cannot stand in for those of the sweep with it."""
    os.environ["WORKER_WITNESS"] = str(witness := folder / "witness")
    studies.command("run", "every.yaml", "--out", "every", *(f"--set={each}" for each in studies.STEADY))
    assert Path(witness.read_text()).is_relative_to(release), "Ray's workers did not run the released code"

    studies.command("run", "shifted.yaml", "--out", "runs")
    studies.command("audit", "runs/shifted", "-o", "audit-shifted.csv")
    # Without jtt_denoised, an audit trains judges of its own, and the store keeps what they say.
    studies.command(
        "run", "shifted.yaml", "--out", "runs", "--set=name=plain", "--set=methods={erm: {}, jtt: {lambda_up: 2}}"
    )
    studies.command("audit", "runs/plain", "-o", "audit-plain.csv")
    for method in ("jttm", "dfr"):
        studies.command("export", "runs/shifted", "--method", method, "-o", f"export-{method}")
        studies.command("predict", f"export-{method}", "data/test.csv", "-o", f"predictions-{method}.csv")
    (folder / "compare.txt").write_text(
        studies.command("compare", "runs/shifted", "data/test.csv", "--column=label"), "utf-8"
    )
    (folder / "clean.txt").write_text(studies.command("clean", "runs", "--dry-run"), "utf-8")


if __name__ == "__main__":
    task, release = sys.argv[1:]
    assert Path(orchestrator.__file__).is_relative_to(release), f"this is not the release: {orchestrator.__file__}"
    {"pins": pins, "roots": roots}[task](Path.cwd(), release)
    for name in ("trainers", "detection"):
        assert Path(sys.modules[name].__file__).is_relative_to(release), name
