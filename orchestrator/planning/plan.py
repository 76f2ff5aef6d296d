"""What a sweep would compute, given what the store already has."""

import gc
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from orchestrator.config.grid import MAX_TRIALS, Trial
from orchestrator.config.sweep import Sweep
from orchestrator.planning.graph import Graph, best_stored_graph
from orchestrator.planning.search import Search
from orchestrator.stages.base import ALWAYS_LISTED, Cost, Lineage, Stage, stage_types
from orchestrator.stages.inputs import SweepInputs
from orchestrator.stages.prepare import all_texts
from orchestrator.stages.train import Predicts
from orchestrator.stats.selection import Scores
from orchestrator.store.damage import Damaged, despite_damage
from orchestrator.store.root import Root, first_existing
from orchestrator.store.stages import STORE, Store, digest
from trainers.data.corpus import Corpus, load_corpus
from trainers.data.folds import Folding, load_folds
from trainers.errors import InputError
from trainers.models.pretrained import Pretrained, locate

if TYPE_CHECKING:
    from trainers.models.classifiers import Classifier


@dataclass(frozen=True)
class Step:
    """One stage that the sweep needs."""

    name: str  # the step that it belongs to
    stage: Stage | None  # None while its key waits for an earlier stage, or for a search to choose its settings
    cost: Cost
    new: bool
    model: Pretrained


class ModelSize(NamedTuple):
    parameters: int
    trained: int  # of those
    width: int
    layers: int


@dataclass(frozen=True)
class Plan:
    """A sweep together with its data, its models and its store.

    Under `data.folds`, each fold has an ordinary plan, and this one covers their trials. Its own corpus is
    `Folding.whole`, on which nothing is trained.
    """

    sweep: Sweep
    root: Root
    graph: Graph
    folds: tuple["Plan", ...] = ()
    folding: Folding | None = None

    @property
    def parts(self) -> tuple["Plan", ...]:
        """The plans that have trials of their own: each fold's, or else this one."""
        return self.folds or (self,)

    def part(self, trial: Trial) -> "Plan":
        """The plan whose data the trial has."""
        return self.folds[trial.fold - 1] if self.folds and trial.fold else self

    def lineage(self, trial: Trial) -> Lineage:
        return self.part(trial).graph.lineage(trial)

    def distrust(self, damage: Damaged) -> None:
        for part in self.parts:
            part.graph.distrust(damage)

    @property
    def corpus(self) -> Corpus:
        return self.graph.inputs.corpus

    @property
    def pretrained(self) -> Pretrained:
        """The sweep's model, or the first of several."""
        return self.graph.inputs.pretrained

    @property
    def models(self) -> list[Pretrained]:
        return [inputs.pretrained for inputs in self.graph.every]

    def model_of(self, trial: Trial) -> Pretrained:
        return self.graph.inputs_of(trial).pretrained

    @property
    def store(self) -> Store:
        return self.graph.inputs.store

    @property
    def folder(self) -> Path:
        """The sweep's folder on the driver's disk, which is `ROOT/NAME` unless that is on S3."""
        return self.root.local / self.sweep.name

    @property
    def trials(self) -> int:
        return self.sweep.trial_count * len(self.parts)

    @property
    def stages(self) -> dict[str, dict[str, int]]:
        """For each step, how many stages are `new` and how many `stored`."""
        counts = Counter((step.name, step.new) for step in self.steps())
        caches = [name for name, _ in counts if stage_types()[name].is_cache]  # of what the first step gives
        names = dict.fromkeys([ALWAYS_LISTED[0], *caches, *ALWAYS_LISTED, *(name for name, _ in counts)])
        return {name: {"new": counts[name, True], "stored": counts[name, False]} for name in names}

    def missing(self, trial: Trial) -> list[Stage]:
        """The stages that the trial needs next, parents first. With none, it has finished."""
        with self.store.at_one_moment():  # or a stage that ended just now would leave a pending trial nothing to do
            return self.lineage(trial).missing(self.store)

    def validation(self, trial: Trial) -> Scores | None:
        """The trial's validation metrics at its chosen epoch, or None if it has not finished."""
        if self.missing(trial):
            return None
        inputs, (model,) = self.part(trial).graph.inputs_of(trial), self.lineage(trial).all(Predicts)
        return inputs.validation_history(model.id)[inputs.chosen_epoch(model.id)]

    def search(self, failed: Collection[Trial] = ()) -> Search:
        """The sweep's search, replayed as far as the store has its results."""
        search = Search(self.sweep, len(self.folds))
        with self.store.at_one_moment():
            search.replay(self.validation, failed)
        return search

    def steps(self, failed: Collection[Trial] = ()) -> list[Step]:
        """Each distinct stage once. Trials that a search has yet to choose are represented by others like them."""
        with self.store.at_one_moment():
            return self._steps(failed)

    def _steps(self, failed: Collection[Trial]) -> list[Step]:
        search, steps, open_ended = self.search(failed), dict[str, Step](), []
        foreseen: dict[str, Step] = {}
        order = [*ALWAYS_LISTED, *stage_types()]

        def precedence(step: Step) -> tuple[bool, int]:
            """A stage that serves as two steps is listed as new if it is for either, and under the earlier one."""
            return step.new, -order.index(step.name)

        for trial in (*search.asked, *search.expected()):
            lineage, model = self.lineage(trial), self.model_of(trial)
            new = {stage.key: stage for stage in lineage.missing(self.store)}
            for stage in lineage.known:
                if stage.is_cache and stage.key not in new and not stage.is_stored(self.store):
                    continue
                step = Step(
                    stage.step, new.get(stage.key, stage), stage.cost, stage.key in new, stage.pretrained or model
                )
                if stage.key not in steps or precedence(step) > precedence(steps[stage.key]):
                    steps[stage.key] = step
            if lineage.pending and trial not in failed:
                name, pending = lineage.pending
                open_ended += [Step(name, None, pending.cost, True, model)] * pending.stages
                unstored = (stage for stage in lineage.foreseen if not stage.is_stored(self.store))
                foreseen |= {stage.key: Step(stage.step, None, stage.cost, True, model) for stage in unstored}
        return [*steps.values(), *(step for key, step in foreseen.items() if key not in steps), *open_ended]

    def new_steps(self, failed: Collection[Trial] = ()) -> list[Step]:
        return [step for step in self.steps(failed) if step.new]

    def damaged(self) -> list[str]:
        """The damaged files, as far as they are known, for which a run would compute a stage again."""
        stages = [step.stage.id for step in self.new_steps() if step.stage]
        return [self.root.shown(f"{self.store.folder(s)}/{name}") for s in stages for name in self.store.damaged(s)]

    @cached_property
    def texts_key(self) -> str:
        """A hash of every split's text, the training labels and the tokenizers."""
        keys = sorted({all_texts(inputs).key for inputs in self.graph.every})
        return digest(keys) if keys[1:] else keys[0]

    @cached_property
    def scoring_key(self) -> str:
        """A hash of all that decides metrics without deciding a training: rows, labels and groups."""
        arrays = {
            name: [s.label_names]
            + [
                a is None or a.tolist()
                for a in (s.rows, s.truth.labels, s.truth.groups, s.truth.overlapping, s.truth.merged)
            ]
            for name, s in self.corpus.splits.items()
        }
        min_size = self.sweep.settings.data.groups.min_size
        return digest([self.corpus.classes, self.corpus.group_names, min_size, arrays])

    @property
    def rows_key(self) -> str:
        """Names the files of rows that are kept beside the results."""
        return digest([self.texts_key, self.scoring_key])

    @cached_property
    def loaded(self) -> tuple["Classifier", Any]:
        """The model and its tokenizer. A sweep with nothing left to train never loads them."""
        return self._load(self.pretrained)

    @cached_property
    def model_sizes(self) -> list[ModelSize]:
        """Checks each of `models`, and raises `InputError` for one that cannot be used. It holds one at a time."""
        if not self.models[1:]:
            return [_size(self.loaded[0])]
        sizes = []
        for model in self.models:
            sizes.append(_size(self._load(model)[0]))
            gc.collect()  # hooks and adapters leave cycles
        return sizes

    def _load(self, model: Pretrained) -> tuple["Classifier", Any]:
        from trainers.models.check import load_checked

        return load_checked(model, len(self.corpus.classes), len(self.corpus.splits["train"].texts))


def _size(model: "Classifier") -> ModelSize:
    config, weights = model.network.config, list(model.parameters())
    return ModelSize(
        parameters=sum(each.numel() for each in weights),
        trained=sum(each.numel() for each in weights if each.requires_grad),
        width=int(config.hidden_size),
        layers=getattr(config, "num_hidden_layers", 12),
    )


def plan_sweep(sweep: Sweep, out: str | Path = "runs") -> Plan:
    """Reads and checks the data and finds the models, downloading them if need be. It writes nothing to `out`."""
    root, settings = _checked_root(out, sweep.name), sweep.settings
    if (trials := sweep.trial_count * (settings.data.folds or 1)) > MAX_TRIALS:
        raise InputError(f"data.folds: the folds have {trials:,} trials, and the limit is {MAX_TRIALS:,}. Use fewer.")
    folding = load_folds(settings.data) if settings.data.folds else None
    whole = folding.whole if folding else load_corpus(settings.data)
    corpora: dict[int | None, Corpus] = dict(enumerate(folding.corpora, start=1)) if folding else {None: whole}
    first, *others = (locate(model).for_classes(whole.classes) for model in sweep.models)
    store = Store(root).remembering()

    def inputs_of(corpus: Corpus, fold: int | None = None) -> list[SweepInputs]:
        with _blaming(fold):
            own = SweepInputs(
                corpus=corpus, pretrained=first, store=store, select=settings.select, normalize=settings.data.normalize
            )
            return [own, *map(own.with_model, others)]

    inputs = {fold: inputs_of(corpus, fold) for fold, corpus in corpora.items()}

    def planned() -> Plan:
        with store.at_one_moment():
            parts = [_part(sweep, root, each, fold) for fold, each in inputs.items()]
            plan = Plan(sweep, root, Graph(*inputs_of(whole)), tuple(parts), folding) if folding else parts[0]
            plan.steps()  # reads all that a plan rests on, so that its callers meet no damage
        return plan

    def distrust(damage: Damaged) -> None:
        for each in chain(*inputs.values()):
            each.distrust(damage)

    return despite_damage(planned, distrust)


def _part(sweep: Sweep, root: Root, inputs: list[SweepInputs], fold: int | None) -> Plan:
    trials = [replace(trial, fold=fold) for trial in sweep.trials]
    with _blaming(fold):
        plan = Plan(sweep, root, best_stored_graph(inputs, trials, sweep.ordinary_trials()))
        for trial in trials:  # each method checks the data
            plan.lineage(trial)
    return plan


@contextmanager
def _blaming(fold: int | None) -> Iterator[None]:
    """Names the fold in an error about its data."""
    try:
        yield
    except InputError as error:
        if fold is None or isinstance(error, OSError | Damaged):  # the store's fault
            raise
        raise InputError(f"Fold {fold}: {error}") from error


def _checked_root(out: str | Path, name: str) -> Root:
    root = Root.at(out)
    for existing in (first_existing(root.local / name), first_existing(root.local / STORE)):
        if not existing.is_dir():
            raise InputError(f"--out {out}: {existing} is not a folder that you can write to.")
    return root
