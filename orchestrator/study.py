"""A sweep that has run, as the commands that follow `run` see it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.grid import describe_params
from orchestrator.results import Results, load_results
from orchestrator.root import Root
from orchestrator.rows import read_parquet, read_rows
from orchestrator.selection import rank_points
from orchestrator.store import Stage, Store
from orchestrator.sweep import Selection
from trainers.data.split import Split
from trainers.data.split_names import USUAL_NAMES
from trainers.errors import InputError, nearest

TrialRecord = dict[str, Any]
Say = Callable[[str], None]

_SPLIT_FILES = {name for names in USUAL_NAMES.values() for name in names}


def ranked_entries(results: Results) -> dict[str, list[TrialRecord]]:
    """The finished trials of each selected grid point: least label noise first, and then the best on validation."""
    entries: dict[str, list[TrialRecord]] = {}
    for trial in results["trials"]:
        if trial["selected"] and trial["status"] == "finished":
            entries.setdefault(trial["entry"], []).append(trial)
    scores = {entry: [trial["metrics"]["validation"] for trial in trials] for entry, trials in entries.items()}
    ranked = rank_points(scores, Selection(**results["sweep"]["select"]))
    return {entry: entries[entry] for entry in sorted(ranked, key=lambda entry: entries[entry][0]["label_noise"])}


def describe_trial(trial: TrialRecord) -> str:
    return f"{trial['method']} {describe_params(trial['params'] | {'seed': trial['seed']})}"


@dataclass(frozen=True)
class Study:
    folder: Root  # ROOT/NAME
    results: Results

    @classmethod
    def at(cls, folder: str | Path) -> "Study":
        return cls(Root.at(folder), load_results(folder))

    @cached_property
    def store(self) -> Store:
        return Store(self.folder.parent)

    @cached_property
    def train(self) -> Split:
        return read_rows(self.folder, self.results, "train")

    @cached_property
    def test(self) -> Split:
        return read_rows(self.folder, self.results, "test")

    def trials_of(self, method: str | None) -> list[TrialRecord]:
        """One for each seed of the method's selected grid point. By default, of the best method on validation."""
        entries = ranked_entries(self.results)
        if not entries:
            raise InputError(f"No trial of {self.results['name']} has finished. Run it again.")
        for entry, trials in entries.items():
            if method is None or method.casefold() in (entry.casefold(), trials[0]["method"].casefold()):
                return trials
        raise InputError(f"--method: {method!r} has no finished trial here. {nearest(str(method), entries)}")

    def model(self, method: str | None = None, seed: int | None = None) -> TrialRecord:
        """The one trial that stands for a method: by default, its best seed on validation."""
        trials = {trial["seed"]: trial for trial in self.trials_of(method)}
        if seed is None:
            scores = {each: [trial["metrics"]["validation"]] for each, trial in trials.items()}
            seed = rank_points(scores, Selection(**self.results["sweep"]["select"]))[0]
        if seed not in trials:
            raise InputError(f"--seed: {seed} has no finished trial. Choose from {', '.join(map(str, trials))}.")
        return trials[seed]

    def test_predictions(self, trial: TrialRecord) -> np.ndarray:
        ids = {name: i for i, name in enumerate(self.results["classes"])}
        names = read_parquet(self.folder, trial["predictions"]["test"])["prediction"].to_pylist()
        return np.array([ids[name] for name in names])

    def encoder_training(self, trial: TrialRecord) -> Stage:
        """A refitted last layer sits on the model whose embeddings it read."""
        stage = self.stage(trial["training"], "train", "refit")
        if stage.kind == "refit":
            return self.stage(self.stage(stage.spec["parents"][0], "infer").spec["train"], "train")
        return stage

    def protect(self, output: Path) -> None:
        source = self.results["sweep"]["data"].get("source", "")
        inputs = source.values() if isinstance(source, dict) else [source]
        if any(Path(each) == output.resolve() for each in inputs) or (
            output.exists() and output.resolve().parent.as_posix() == source and output.stem.lower() in _SPLIT_FILES
        ):
            raise InputError(f"--output {output}: that is the sweep's data. Name another file.")

    def stage(self, key: str, *kinds: str) -> Stage:
        for kind in kinds:
            if (stage := self.store.find(kind, key)) and self.store.has(stage):
                return stage
        raise InputError(
            f"{self.store.root.shown('store')} lacks the {kinds[0]} stage {key}. "
            "Keep the sweep's folder beside its store, or run the sweep again."
        )
