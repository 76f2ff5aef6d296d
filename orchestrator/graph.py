"""Which stages a trial needs, and what goes into each stage's key.

A change to any spec below hides users' stored stages from them. Raise a kind's version only when its result
changes, and leave a new setting out of the spec while it has the value that keeps today's result.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrator.evidence import Disclosure
from orchestrator.grid import Trial
from orchestrator.store import Stage, Store, digest
from trainers.data.corpus import Corpus
from trainers.methods.last_layer import LastLayerMethod
from trainers.objective import Objective
from trainers.pretrained import Pretrained
from trainers.recipe import Recipe


def infer_stage(train: Stage, split: str) -> Stage:
    return Stage("infer", {"version": 1, "train": train.key, "split": split})


@dataclass(frozen=True)
class FirstModel:
    train: Stage
    objective: Objective | None  # None is ERM's
    infers: dict[str, Stage]  # by split


@dataclass(frozen=True)
class Lineage:
    """The stages before a trial's final training, or the refit that takes its place."""

    first: tuple[FirstModel, ...] = ()
    distances: Stage | None = None
    detect: Stage | None = None
    refit: Stage | None = None

    def infers(self) -> list[Stage]:
        return [stage for model in self.first for stage in model.infers.values()]

    def embeddings(self) -> Stage | None:
        """The training rows, as a plain first model sees them."""
        plain = [model for model in self.first if model.objective is None and "loss" not in model.train.spec]
        return plain[0].infers.get("train") if plain else None

    def stages(self) -> list[Stage]:
        later = [stage for stage in (self.distances, self.detect) if stage]
        return [*(model.train for model in self.first), *self.infers(), *later]


@dataclass(frozen=True)
class Graph:
    corpus: Corpus
    pretrained: Pretrained
    _first_objectives: dict[str, list[tuple[Objective, str | None]]] = field(default_factory=dict)

    @cached_property
    def disclosure(self) -> Disclosure:
        return Disclosure(self.corpus)

    @cached_property
    def prepare(self) -> Stage:
        # Groups and the labels of the other splits only score predictions, so they are not in this key.
        return Stage(
            "prepare",
            {
                "version": 1,
                "texts": {name: digest(split.texts) for name, split in self.corpus.splits.items()},
                "labels": digest(self.corpus.splits["train"].gold.labels.tolist()),
                "model": self.pretrained.fingerprint,
                "max_length": self.pretrained.settings.max_length,
            },
        )

    def training(self, recipe: Recipe, trial: Trial, objective: str | None = None, **rest: Any) -> Stage:
        """Keyed by the row weights that it receives, not by the method or the settings that chose them."""
        return Stage(
            "train",
            {
                "version": 1,
                "prepare": self.prepare.key,
                "classes": len(self.corpus.classes),
                "head": self.pretrained.settings.head,
                "dropout": self.pretrained.settings.dropout,
                "recipe": recipe.model_dump(),
                "seed": trial.seed,
                "label_noise": trial.point.label_noise,
                "objective": objective,
                **rest,
            },
        )

    def lineage(self, trial: Trial) -> Lineage:
        method, first = trial.point.method, self._first_models(trial)
        parents = [stage for model in first for stage in model.infers.values()]
        distances = Stage("distances", {"version": 1, "infer": parents[0].key}) if method.reads_distances() else None
        spec = {
            **trial.point.identity(),
            "evidence": self.disclosure.key(trial),
            "parents": [stage.key for stage in (*parents, distances) if stage],
        }
        if isinstance(method, LastLayerMethod):
            return Lineage(first, refit=Stage("refit", spec))
        return Lineage(first, distances, Stage("detect", spec) if method.overrides("weigh") else None)

    def final(self, trial: Trial, lineage: Lineage, store: Store) -> Stage | None:
        """None until the row weights, and so the key, are known."""
        if lineage.refit:
            return lineage.refit
        if lineage.detect and not store.has(lineage.detect):
            return None
        objective = store.info(lineage.detect)["objective"] if lineage.detect else None
        loss = {"loss": trial.point.identity()} if trial.point.method.overrides("loss") else {}
        return self.training(trial.point.train, trial, objective, **loss)

    def _first_models(self, trial: Trial) -> tuple[FirstModel, ...]:
        point, method = trial.point, trial.point.method
        if point.first_recipe is None:
            return ()
        identity = point.identity(method.first_settings if method.overrides("first_models") else ())
        if (key := digest([identity, self.disclosure.key(trial)])) not in self._first_objectives:
            objectives = method.first_models(self.disclosure.evidence(trial))
            self._first_objectives[key] = [(objective, objective.fingerprint()) for objective in objectives]

        splits = ["train"]
        if isinstance(method, LastLayerMethod):
            splits = list(self.corpus.splits) if method.fits_on_training_rows else self.corpus.scored
        models = []
        for index, (objective, fingerprint) in enumerate(self._first_objectives[key]):
            rest: dict[str, Any] = (
                {"loss": point.identity(method.first_settings)} if method.overrides("first_loss") else {}
            )
            if objective.targets is not None:
                rest["classes"] = max(2, int(objective.targets.max()) + 1)
            recipe = method.first_model_recipe(index, point.first_recipe, point.train)
            train = self.training(recipe, trial, fingerprint, **rest)
            infers = {split: infer_stage(train, split) for split in splits}
            models.append(FirstModel(train, objective if fingerprint else None, infers))
        return tuple(models)
