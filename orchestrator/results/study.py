"""A sweep that has run, as the commands that follow `run` see it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from orchestrator.config.grid import describe_params
from orchestrator.results.files import open_results
from orchestrator.results.records import Results, TrialRecord
from orchestrator.results.rows import read_parquet, read_rows
from orchestrator.stages.base import find_stage
from orchestrator.stats.selection import rank_points
from orchestrator.store.damage import Damaged, despite_damage
from orchestrator.store.finished import FinishedStore
from orchestrator.store.root import Root
from orchestrator.store.stages import StageId, Store
from orchestrator.wording import printable
from trainers.data.planting import noisy_labels
from trainers.data.split import Split
from trainers.data.splitting.split_names import USUAL_NAMES
from trainers.errors import InputError, nearest

T = TypeVar("T")
Say = Callable[[str], None]

_SPLIT_FILES = {name for names in USUAL_NAMES.values() for name in names}


def ranked_entries(results: Results) -> dict[str, list[TrialRecord]]:
    """The finished trials of each selected point: least label noise first, and then the best on validation."""
    entries: dict[str, list[TrialRecord]] = {}
    for trial in results.trials:
        if trial.selected and trial.status == "finished":
            entries.setdefault(trial.entry, []).append(trial)
    scores = {entry: [trial.validation.to_json() for trial in trials] for entry, trials in entries.items()}
    ranked = rank_points(scores, results.selection)
    return {entry: entries[entry] for entry in sorted(ranked, key=lambda entry: entries[entry][0].label_noise)}


def first_fold(results: Results) -> Results:
    """The results of a cross-validation's first fold alone, which has no comparisons."""
    assert results.folds
    fold = results.folds.each[0]
    return results.replace(
        groups=fold.groups,
        rows=fold.rows,
        selected=fold.selected,
        checks=fold.checks,
        trials=[trial.replace(selected=trial.selected_in_fold) for trial in results.trials if trial.fold == fold.fold],
        comparisons=[],
        against_erm=[],
        reference=[],
        folds=None,
        found_groups=[each for each in results.found_groups if each.fold == fold.fold],
    )


def describe_trial(trial: TrialRecord) -> str:
    fold = {"fold": trial.fold} if trial.fold else {}
    return f"{trial.method} {describe_params(trial.params | {'seed': trial.seed} | fold)}"


@dataclass(frozen=True)
class Study:
    folder: Root  # ROOT/NAME
    results: Results
    whole: Results | None = None  # where `results` are those of one fold

    @classmethod
    def at(cls, folder: str | Path) -> "Study":
        """For the commands that need a model. Under `data.folds` it is the first fold, as an ordinary sweep."""
        study = cls.pooled(folder)
        return cls(study.folder, first_fold(study.results), study.results) if study.results.folds else study

    @classmethod
    def pooled(cls, folder: str | Path) -> "Study":
        """For the commands that read predictions. Under `data.folds`, every row is among its test rows."""
        return cls(Root.at(folder), open_results(folder))

    @property
    def caveat(self) -> str | None:
        """What a command must say of a model that comes from this study."""
        if self.whole is None or self.whole.folds is None:
            return None
        return (
            f"This model is that of fold 1 of {self.whole.folds.count}. Its test rows are that fold's "
            f"{len(self.test.rows):,}, and it was trained or selected on the sweep's other rows."
        )

    @cached_property
    def store(self) -> Store:
        return FinishedStore(self.folder.parent)

    @cached_property
    def train(self) -> Split:
        return read_rows(self.folder, self.results, "train")

    @cached_property
    def test(self) -> Split:
        return read_rows(self.folder, self.results, "test")

    def trials_of(self, method: str | None) -> list[TrialRecord]:
        """A trial for each seed of the method's selected point. By default, of the best method on validation."""
        entries = ranked_entries(self.results)
        if self.whole:  # all the folds choose the method
            entries = {entry: entries[entry] for entry in ranked_entries(self.whole)} | entries
        if not entries:
            raise InputError(f"No trial of {self.results.name} has finished. Run it again.")
        for entry, trials in entries.items():
            if method is None or method.casefold() in (entry.casefold(), trials[0].method.casefold()):
                return trials
        raise InputError(f"--method: {method!r} has no finished trial here. {nearest(str(method), entries)}")

    def model(self, method: str | None = None, seed: int | None = None) -> TrialRecord:
        """The one trial that stands for a method: by default, its best seed on validation."""
        trials = {trial.seed: trial for trial in self.trials_of(method)}
        if seed is None and self.results.folds:  # pooled validation rows are test rows too, so they choose no seed
            seed = next(iter(trials))
        elif seed is None:
            scores = {each: [trial.validation.to_json()] for each, trial in trials.items()}
            seed = rank_points(scores, self.results.selection)[0]
        if seed not in trials:
            raise InputError(f"--seed: {seed} has no finished trial. Choose from {', '.join(map(str, trials))}.")
        return trials[seed]

    def training_labels(self, trial: TrialRecord) -> np.ndarray:
        """The labels that the trial was trained on, with any planted noise."""
        return noisy_labels(self.train.truth.labels, len(self.results.classes), trial.label_noise)

    def predictions(self, trial: TrialRecord, split: str, column: str = "prediction") -> np.ndarray:
        """The class ids that the trial predicts or, from the column `label`, that it should."""
        ids = {name: i for i, name in enumerate(self.results.classes)}
        return read_parquet(
            self.folder, trial.predictions[split], lambda t: np.array([ids[n] for n in t[column].to_pylist()])
        )

    def probabilities(self, trial: TrialRecord, split: str) -> np.ndarray:
        columns = [f"p_{name}" for name in self.results.classes]
        return read_parquet(self.folder, trial.predictions[split], lambda t: np.column_stack(t.select(columns).columns))

    def test_predictions(self, trial: TrialRecord) -> np.ndarray:
        return self.predictions(trial, "test")

    def test_probabilities(self, trial: TrialRecord) -> np.ndarray:
        return self.probabilities(trial, "test")

    def despite_damage(self, work: Callable[[], T], say: Say) -> T:
        """Does `work`, which computes what the store lacks, or says what to run."""

        def distrust(damage: Damaged) -> None:
            say(f"Warning: {printable(damage.path)} is damaged.")
            self.store.distrust(damage)

        return despite_damage(work, distrust)

    def encoder_training(self, trial: TrialRecord) -> StageId:
        """The training that made a trial's encoder. For a refitted last layer, the one whose embeddings it read."""
        stage = self.stage(trial.training, "train", "refit")
        if stage.kind == "refit":
            return self.stage(self.stage(stage.spec["parents"][0], "infer").spec["train"], "train")
        return stage

    def protect(self, output: Path) -> None:
        source = self.results.settings.data.source
        inputs = source.values() if isinstance(source, dict) else [source]
        if any(Path(each) == output.resolve() for each in inputs) or (
            output.exists() and output.resolve().parent.as_posix() == source and output.stem.lower() in _SPLIT_FILES
        ):
            raise InputError(f"--output {output}: that is the sweep's data. Name another file.")

    def stage(self, key: str | None, *kinds: str) -> StageId:
        for kind in kinds:
            if key and (found := find_stage(self.store, key, kind)) and self.store.has(found.id):
                return found.id
        raise InputError(
            f"{self.store.root.shown('store')} lacks the {' or '.join(kinds)} stage {key}, or has it damaged. "
            "Keep the sweep's folder beside its store, or run the sweep again."
        )
