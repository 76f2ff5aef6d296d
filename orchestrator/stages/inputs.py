"""What a stage is planned from."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from orchestrator.config.grid import Trial
from orchestrator.config.selection import Selection
from orchestrator.stages.evidence import Disclosure, Groupings
from orchestrator.stats.scores import check_selection, validation_scores
from orchestrator.stats.selection import choose_checkpoint
from orchestrator.store.damage import Damaged
from orchestrator.store.stages import StageId, Store, digest
from trainers.data.corpus import Corpus
from trainers.data.grouping import Grouping
from trainers.methods.base import Evidence, Method
from trainers.metrics.decision import Threshold
from trainers.metrics.truth import GroundTruth
from trainers.models.deployed import as_deployed
from trainers.models.pretrained import Pretrained

T = TypeVar("T")

INFERENCE_COST = 0.15  # of a row, where training on it costs 1


@dataclass(frozen=True, kw_only=True)
class SweepInputs:
    """The data, the store and one model of a sweep."""

    corpus: Corpus
    pretrained: Pretrained
    store: Store
    select: Selection
    normalize: str = "none"  # `data.normalize`, which the corpus has applied
    # The key of the tokens that the trainings read, where it is not the usual one: see `prepare.alternatives`.
    tokens: StageId | None = None
    found: Groupings = field(default_factory=dict)  # the planner adds each once it is stored
    label_noise: float = 0.0  # of the trials that these inputs are for. Each level has found groups of its own.
    _remembered: dict[Hashable, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_selection(self.select, self.corpus.splits["validation"].truth, self.corpus.classes)

    def once(self, name: Hashable, make: Callable[[], T]) -> T:
        """The result of `make`, which trials that ask under the same name share."""
        if name not in self._remembered:
            self._remembered[name] = make()
        made: T = self._remembered[name]
        return made

    def with_model(self, pretrained: Pretrained) -> "SweepInputs":
        """The same data for another model. They share only what no model changes."""
        shared: dict[Hashable, Any] = {"disclosure": self.disclosure, "texts": self.text_keys}
        return replace(self, pretrained=pretrained, tokens=None, _remembered=shared)

    def at_noise(self, level: float) -> "SweepInputs":
        if level == self.label_noise or not self.select.groups:
            return self
        return self.once(("at noise", level, self.tokens and self.tokens.key), lambda: replace(self, label_noise=level))

    @property
    def deployed(self) -> "SweepInputs":
        """The same data for this model as it is deployed. Raises `InputError` if it cannot be used so."""
        return self.once("deployed", lambda: self.with_model(as_deployed(self.pretrained, self.corpus, self.normalize)))

    def distrust(self, damage: Damaged) -> None:
        """Counts a stored file as lost, and forgets all that may rest on it."""
        self.store.distrust(damage)
        self._remembered.clear()
        self.found.clear()

    @cached_property
    def disclosure(self) -> Disclosure:
        return self.once("disclosure", lambda: Disclosure(self.corpus, self.found))

    @cached_property
    def text_keys(self) -> dict[str, str]:
        return self.once("texts", lambda: {name: digest(split.texts) for name, split in self.corpus.splits.items()})

    def rows(self, split: str) -> int:
        """The size of a split, or 0 for a set that this sweep does not have."""
        return len(self.corpus.splits[split].rows) if split in self.corpus.splits else 0

    @property
    def selection_groups(self) -> Grouping | None:
        """Those of `select.groups`, once they are found."""
        return self.found.get((self.select.groups, self.label_noise)) if self.select.groups else None

    @property
    def validation(self) -> GroundTruth:
        """The validation rows with the groups of `select.groups`. Whatever chooses a model must judge it by these."""
        truth = self.corpus.splits["validation"].truth
        if not self.select.groups:
            return truth
        return (self.selection_groups or Grouping.of_classes(truth.labels, self.corpus.classes, 0)).truth(truth)

    def validation_history(self, model: StageId) -> list[dict[str, Any]]:
        """A stored model's validation metrics after each epoch."""

        def measured() -> list[dict[str, Any]]:
            truth, epochs = self.validation, self.store.read_array(model, "logits-validation")
            return [validation_scores(logits, truth, self.select, own_threshold(model)) for logits in epochs]

        return self.once(("history", model.key, self.label_noise, self.selection_groups is None), measured)

    def chosen_epoch(self, model: StageId) -> int:
        """The position in that history that `select.checkpoint` chooses."""
        return choose_checkpoint(self.validation_history(model), self.select)


@dataclass(frozen=True)
class TrialInputs:
    """One trial of that sweep."""

    sweep: SweepInputs
    trial: Trial

    @property
    def method(self) -> Method:
        return self.trial.point.method

    @property
    def evidence(self) -> Evidence:
        return self.sweep.disclosure.evidence(self.trial)

    def method_spec(self, parents: list[StageId]) -> dict[str, Any]:
        """The spec of a stage that runs the method's own code on its evidence and on these stages."""
        return {
            **self.trial.point.portable.identity(),
            "evidence": self.sweep.disclosure.key(self.trial),
            "parents": [parent.key for parent in parents],
        }


def own_threshold(model: StageId) -> Threshold | None:
    """The threshold of an untouched export, which holds unless `select.threshold` chooses another."""
    return Threshold(*model.spec["threshold"]) if "threshold" in model.spec else None
