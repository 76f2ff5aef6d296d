"""What `discover` finds in the validation rows of the runs of discovery_sweeps/, and whether it holds on test rows.

The findings quote the data, and HateXplain's hold slurs.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.discovery_speed import COMMAND
from benchmarks.planting import TOP
from detection.slices.fields import Fields
from detection.slices.passages import shared_passages
from orchestrator.config.groups_file import GROUPS_NAME, with_file
from orchestrator.results.study import Study
from trainers.data.fields import read_fields
from trainers.data.finding_settings import FindingSettings

TRANSFER = "nusax_transfer"
SOURCES = {
    "fever": "fever",
    "multinli": "multinli",
    "biased_sst": "sst2",
    "hatexplain": "hatexplain",
    "nusax": "nusax/nusax.csv.gz",
    TRANSFER: "nusax/nusax.csv.gz",
}
CLUSTER_COLUMNS = {"nusax": "id", TRANSFER: "id"}  # whose translations share no words
RESAMPLES = 2000


def run_sweep(data: Path, root: Path, name: str) -> None:
    source = data / SOURCES[name]
    if name == TRANSFER:
        frame, source = pd.read_csv(source, keep_default_na=False), root / f"{name}.csv"
        root.mkdir(parents=True, exist_ok=True)
        frame.query("split != 'train' or language == 'indonesian'").to_csv(source, index=False)
    sweep = Path(__file__).with_name("discovery_sweeps") / f"{name}.yaml"
    options = ["--set", f"data.source={source.resolve()}", "--out", str(root)]
    subprocess.run([*COMMAND, "run", str(sweep), *options], check=True, stdout=subprocess.DEVNULL)


def gap_interval(right: np.ndarray, inside: np.ndarray, rest: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The 95% interval of the rest's accuracy less the slice's, from resampled clusters. The others are masks."""
    sums = np.stack([np.bincount(clusters, mask) for mask in (right & rest, rest, right & inside, inside)])
    rng, count = np.random.default_rng(0), sums.shape[1]
    drawn = np.array([sums[:, rng.integers(count, size=count)].sum(axis=1) for _ in range(RESAMPLES)])
    drawn = drawn[(drawn[:, 1] > 0) & (drawn[:, 3] > 0)]
    return np.quantile(drawn[:, 0] / drawn[:, 1] - drawn[:, 2] / drawn[:, 3], [0.025, 0.975])


def held_out_rows(study: Study) -> tuple[Fields, np.ndarray]:
    """The test rows' fields and clusters."""
    settings = study.results.settings.data
    source = Path(str(settings.source))
    if source.is_dir():
        frame = pd.read_json(source / "test.jsonl.gz", lines=True, dtype=False)
    else:
        frame = pd.read_csv(source, keep_default_na=False)
    frame = frame.iloc[study.test.rows].astype(str)
    others = frame.drop(columns=[*settings.text, settings.label]).to_dict("list")
    fields = read_fields(dict(zip(settings.text, study.test.texts, strict=True)), others, [])
    column = CLUSTER_COLUMNS.get(study.results.name)
    return fields, pd.factorize(frame[column])[0] if column else shared_passages(fields)


def lines_of(folder: Path, output: Path) -> Iterator[str]:
    subprocess.run([*COMMAND, "discover", str(folder), "-o", str(output)], check=True, stdout=subprocess.DEVNULL)
    findings = json.loads((output / "findings.json").read_bytes())["findings"][:TOP]
    if not findings:
        yield f"| {folder.name} | | Nothing found | | | | |"
        return
    study = Study.at(folder)
    (fields, clusters), labels = held_out_rows(study), study.test.truth.labels
    right = study.test_predictions(study.model()) == labels
    groups = with_file({"file": str(output / GROUPS_NAME)}, "groups")["findings"]
    for rank, (finding, group) in enumerate(zip(findings, groups, strict=False), start=1):
        label = finding["label"]
        scope = np.ones(len(labels), dtype=bool) if label is None else labels == study.results.classes.index(label)
        inside = scope & FindingSettings(**group).rule.holds(fields)
        cells = [folder.name if rank == 1 else "", str(rank), finding["name"].replace("|", r"\|")]
        cells.append(f"{100 * finding['accuracy']:.0f} / {100 * finding['rest_accuracy']:.0f} ({finding['n']:,})")
        if inside.any():
            own, rest = 100 * right[inside].mean(), 100 * right[scope & ~inside].mean()
            low, high = 100 * gap_interval(right, inside, scope & ~inside, clusters)
            cells += [f"{own:.0f} / {rest:.0f} ({inside.sum():,})", f"{rest - own:.0f} [{low:.0f}, {high:.0f}]"]
            cells.append("yes" if low > 0 else "no")
        else:
            cells += ["no rows", "", "no"]
        yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("root", type=Path, help="the folder of the runs. Those that it lacks are run first.")
    parser.add_argument("--only", nargs="+", choices=list(SOURCES), default=list(SOURCES))
    given = parser.parse_args()
    for name in given.only:
        if not (given.root / name / "results.json").exists():
            run_sweep(given.data, given.root, name)
    print("| Run | | Finding | Validation | Test | Gap on test | Holds |")
    print("| --- | ---: | --- | ---: | ---: | ---: | --- |")
    for name in given.only:
        with tempfile.TemporaryDirectory() as output:
            print(*lines_of(given.root / name, Path(output)), sep="\n", flush=True)


if __name__ == "__main__":
    main()
