"""The training rows that are most likely mislabelled. Under `data.folds`, that is any row."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from detection.detectors import Finding, cannot_judge, cross_fit
from detection.fan_out import sharded_distances
from detection.opinions import opinions
from orchestrator.commands.judges import cross_fitted, has_judges, own_judges, own_models
from orchestrator.results.records import TrialRecord
from orchestrator.results.study import Say, Study, ranked_entries
from orchestrator.stages.shards import read_shard
from trainers.data.split import Split

LONGEST_CELL = 32_000  # a spreadsheet would spill a longer one into the next rows


class Audit(NamedTuple):
    table: list[list[Any]]  # with its header
    judges: str
    rows: int  # that were judged
    disputed: int  # of those
    finding: Finding | None  # of cross-fitted judges, if they can be followed


class _Judged(NamedTuple):
    rows: Split
    labels: np.ndarray
    judges: str
    logits: np.ndarray  # (judges, rows, classes)
    unseen: np.ndarray | None  # (judges, rows), where they were cross-fitted
    distance: np.ndarray | None


def audit(study: Study, method: str | None, top: int, say: Say) -> Audit:
    return study.despite_damage(partial(_audit, study, method, top, say), say)


def _audit(study: Study, method: str | None, top: int, say: Say) -> Audit:
    rows, labels, judges, logits, unseen, distance = (
        _by_folds(study, method) if study.results.folds else _by_judges(study, method, say)
    )
    judged, classes = opinions(logits, labels), study.results.classes
    finding = None if unseen is None else cross_fit(logits, unseen, labels)
    loss, chances = (finding.scores, {"wrong_chance": finding.doubts}) if finding else (judged.loss, {})
    if len(np.unique(judged.predicted)) == 1:
        say("Warning: these models give every row one class, so the ranking says little. Try another --method.")
        finding = None
    elif finding and cannot_judge(finding, labels):
        say("Warning: these models doubt most of a class, so the ranking says little. They may need more epochs.")
        finding = None

    texts = ["text", "text_pair"][: len(rows.texts)]
    header = ["rank", "file_row", "row", *texts, "label", "prediction", "loss", "distance", "agreement", "group"]
    table = [
        [
            rank,
            rows.numbers[row],
            int(rows.rows[row]),
            *(each[row][:LONGEST_CELL] + "…" * (len(each[row]) > LONGEST_CELL) for each in rows.texts),
            classes[labels[row]],
            classes[judged.predicted[row]],
            *("" if each is None else round(float(each[row]), 3) for each in (loss, distance, judged.agreement)),
            rows.truth.group_of(row),
            *(round(float(each[row]), 3) for each in chances.values()),
        ]
        for rank, row in enumerate(np.argsort(-loss, kind="stable")[:top], start=1)
    ]
    return Audit([[*header, *chances], *table], judges, len(labels), int((judged.predicted != labels).sum()), finding)


def _by_judges(study: Study, method: str | None, say: Say) -> _Judged:
    trials, store = study.trials_of(method) if method else _default_trials(study), study.store
    judges = (own_models if method and not has_judges(study, trials[0]) else cross_fitted)(study, trials, say)
    logits = np.stack([store.read_array(infer, "logits") for infer in judges.infers])
    shards = (
        [partial(read_shard, store, each, i) for i in range(store.info(each)["shards"])] for each in judges.infers
    )
    distance = np.mean([np.sqrt(sharded_distances(each).squared) for each in shards], axis=0)
    return _Judged(study.train, study.training_labels(trials[0]), judges.description, logits, judges.unseen, distance)


def _by_folds(study: Study, method: str | None) -> _Judged:
    """Every row already has a prediction from a model that had not seen it. By default, ordinary training's."""
    results = study.results
    ordinary = any(trial.selected and trial.method == results.erm for trial in results.trials)
    trials = study.trials_of(method or (results.erm if ordinary else None))
    logits = np.log(np.maximum([study.test_probabilities(trial) for trial in trials], np.finfo(float).tiny))
    judges = f"{trials[0].entry}'s model of each row's fold" + (f", over {len(trials)} seeds" if trials[1:] else "")
    return _Judged(study.test, study.test.truth.labels, judges, logits, np.ones(logits.shape[:2], bool), None)


def _default_trials(study: Study) -> list[TrialRecord]:
    """The trials to audit with, at the least label noise: those with stored judges, or else the best method's."""
    best = study.trials_of(None)
    alike = [each for each in ranked_entries(study.results).values() if each[0].label_noise == best[0].label_noise]
    return next((each for each in alike if own_judges(study, each[0])), best)
