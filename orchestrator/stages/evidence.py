"""What each method is told about the data. This is the one place that hands out group labels."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from orchestrator.config.grid import Trial
from orchestrator.store.stages import digest
from trainers.data.corpus import Corpus
from trainers.data.grouping import Grouping
from trainers.data.planting import noisy_labels
from trainers.methods.base import Evidence, FoundValidation, GroupSource, Validation, cross, found_source

Groupings = dict[tuple[GroupSource, float], Grouping]  # by source and level of label noise


@dataclass(frozen=True)
class Disclosure:
    """Gives each trial the evidence that its method has asked for."""

    corpus: Corpus
    found: Groupings = field(default_factory=dict)
    _known: dict[Hashable, tuple[Evidence, str]] = field(default_factory=dict)

    def evidence(self, trial: Trial) -> Evidence:
        """The evidence as it stands before any model has run."""
        return replace(self._shared(trial)[0], seed=trial.seed)

    def key(self, trial: Trial) -> str:
        """A hash of that evidence."""
        return digest([self._shared(trial)[1], trial.seed])

    def _shared(self, trial: Trial) -> tuple[Evidence, str]:
        needs, noise = trial.point.method.needs_in_force(), trial.point.label_noise
        source = found_source(trial.point.method)
        found = self.found.get((source, noise)) if source else None
        if (name := (needs, noise, source, found)) not in self._known:
            labels = noisy_labels(self.corpus.splits["train"].truth.labels, len(self.corpus.classes), noise).copy()
            groups, attributes, told, min_size = self._found(found, labels) if source else self._given(labels)
            if "validation_groups" not in needs:
                told = Validation(told.labels, np.zeros_like(told.labels))
            evidence = Evidence(
                labels,
                groups=groups if "groups" in needs else None,
                attributes=attributes if "groups" in needs else None,
                environments=self.corpus.environments if "environments" in needs else None,
                validation=told if needs & {"validation_labels", "validation_groups"} else None,
                min_size=_effective(min_size, told) if "min_size" in needs else 1,
            )
            arrays = [labels, evidence.groups, evidence.environments, *(evidence.validation or ())]
            for array in (*arrays, evidence.attributes):
                if array is not None:
                    array.flags.writeable = False  # other trials get the same arrays
            content = [None if a is None else a.tolist() for a in arrays]
            if source:  # these do not follow from the arrays above
                content += [found is None, attributes.tolist(), told.groups.tolist()]
            self._known[name] = evidence, digest(content + [evidence.min_size] * (evidence.min_size > 1))
        return self._known[name]

    def _given(self, labels: np.ndarray) -> "_Groups":
        train, validation = self.corpus.splits["train"], self.corpus.splits["validation"]
        assert train.attributes is not None and validation.attributes is not None
        groups = cross(labels * self.corpus.groups_have_label, train.attributes)  # true ones would show the flips
        told = Validation(validation.truth.labels.copy(), validation.attributes.copy())
        return _Groups(groups, train.attributes.copy(), told, validation.truth.min_size)

    def _found(self, found: Grouping | None, labels: np.ndarray) -> "_Groups":
        """Until the groups are found, every other row has an attribute. That serves to estimate a trial's cost."""
        truth = self.corpus.splits["validation"].truth
        if found is None:
            told, halves = Validation(truth.labels.copy(), np.arange(len(truth.labels)) % 2), np.arange(len(labels)) % 2
            return _Groups(cross(labels, halves), halves, told, 1)
        train, held = found.spans["train"], found.spans["validation"]
        told = FoundValidation(truth.labels.copy(), found.attributes[held].copy())
        groups, told.found = (np.unique(found.groups[rows], return_inverse=True)[1] for rows in (train, held))
        told.found.flags.writeable = False
        return _Groups(groups, found.attributes[train].copy(), told, found.truth(truth).min_size)


class _Groups(NamedTuple):
    groups: np.ndarray  # of the training rows
    attributes: np.ndarray
    validation: Validation
    min_size: int


def _effective(min_size: int, validation: Validation) -> int:
    """1 where the limit does not tell the groups apart, so that it is in a key only where it changes a result."""
    sizes = np.bincount(validation.groups)
    return min_size if sizes.min() < min_size <= sizes.max() else 1
