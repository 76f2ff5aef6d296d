"""What the report shows of a two-stage method's error set: its groups, a map of it, and some of its rows."""

import statistics
from typing import NamedTuple

import numpy as np

from detection.opinions import opinions
from orchestrator.report import drawing
from orchestrator.report.charts import MOST_GROUPS
from orchestrator.report.table import Table, figure_column, text_column
from orchestrator.results.records import Results, TrialRecord
from orchestrator.results.study import Study, ranked_entries
from orchestrator.stages.detect import read_finding
from orchestrator.stages.shards import read_shard
from orchestrator.store.stages import StageId

SAMPLE = {"outliers": 80, "errors": 140, "others": 280}  # rows on the map
FEWEST_MAPPED = 20
MOST_SHARDS = 16  # that the map's rows are drawn from
EXAMPLES = 10
EXAMPLE_CHARACTERS = 400


class Share(NamedTuple):
    group: str
    rows: int
    errors: float
    outliers: float


class ErrorSet(NamedTuple):
    method: str
    seed: int
    shares: list[Share]
    map: drawing.Plot | None
    examples: Table


def error_set(study: Study, results: Results) -> ErrorSet | None:
    """The error set of the best method that removes outliers, or else of the best that has one."""
    entries = [t for t in ranked_entries(results).values() if "error_set" in t[0].detection and t[0].stages.embeddings]
    if not entries:
        return None
    trials = max(entries, key=lambda trials: "outliers" in trials[0].detection)
    trial, store, rows, classes = trials[0], study.store, study.train, results.classes
    detect, infer = (
        study.stage(trial.stages.detect, "detect"),
        study.stage(trial.stages.embeddings, "infer"),
    )
    errors = store.read_array(detect, "flag-error_set")
    outliers = store.read_array(detect, "flag-outliers") if "outliers" in trial.detection else errors & False
    labels = study.training_labels(trial)
    judged = opinions(store.read_array(infer, "logits")[None], labels)

    shown, scores, names = errors, judged.loss, ("The errors with the highest loss", "Loss")
    if outliers.any() and (distances := trial.stages.distances):
        shown, names = outliers, ("The farthest outliers", "Distance")
        scores = np.sqrt(store.read_array(study.stage(distances, "distances"), "squared"))
    elif outliers.any() and (finding := read_finding(store, detect)):
        shown, scores, names = outliers, finding.scores, ("The errors whose labels are most in doubt", "Judges' loss")
    columns = map(text_column, ("Text", "Label", "Predicted", "Group"))
    examples = Table(names[0], [figure_column("File row"), *columns, figure_column(names[1])])
    for row in np.flatnonzero(shown)[np.argsort(-scores[shown], kind="stable")][:EXAMPLES]:
        texts = [each[row][:EXAMPLE_CHARACTERS] + "…" * (len(each[row]) > EXAMPLE_CHARACTERS) for each in rows.texts]
        said = [classes[labels[row]], classes[judged.predicted[row]], rows.truth.group_of(row)]
        # Not by `add_row`, which would spell out the joiners of Persian words and of emoji.
        examples.rows.append([str(rows.numbers[row]), "\n".join(texts), *said, f"{scores[row]:.1f}"])
    picture = _map(study, infer, labels, errors, outliers)
    return ErrorSet(trial.method, trial.seed, _shares(results, trials), picture, examples)


def _shares(results: Results, trials: list[TrialRecord]) -> list[Share]:
    def mean(flag: str, group: str) -> float:
        return statistics.fmean(t.detection[flag].groups[group] if flag in t.detection else 0 for t in trials)

    sizes = {group: each.train for group, each in results.groups.items() if each.train}
    shares = [Share(group, size, mean("error_set", group), mean("outliers", group)) for group, size in sizes.items()]
    return sorted(shares, key=lambda share: -share.errors / share.rows)[:MOST_GROUPS]


def _map(
    study: Study, infer: StageId, labels: np.ndarray, errors: np.ndarray, outliers: np.ndarray
) -> drawing.Plot | None:
    if len(labels) < FEWEST_MAPPED:
        return None
    rng, count = np.random.default_rng(0), study.store.info(infer)["shards"]
    width = len(read_shard(study.store, infer, 0)[1])  # rows of every shard but the last
    shard_of = np.arange(len(labels)) // width
    near = np.isin(shard_of, rng.permutation(count)[:MOST_SHARDS])
    kinds = {"outliers": outliers, "errors": errors & ~outliers, "others": ~errors & ~outliers}
    rows = np.sort(
        np.concatenate([rng.permutation(np.flatnonzero(near & kinds[k]))[:most] for k, most in SAMPLE.items()])
    )
    parts = [read_shard(study.store, infer, i)[0][rows[shard_of[rows] == i] % width] for i in np.unique(shard_of[rows])]
    title = f"t-SNE of {len(rows):,} training rows, coloured by label. Errors and outliers are sampled more often."
    return drawing.embedding_map(
        title, np.concatenate(parts), labels[rows], study.results.classes, errors[rows], outliers[rows]
    )
