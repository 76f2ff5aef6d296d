"""What each method is told about the data. This is the one place that hands out group labels."""

from dataclasses import dataclass, field, replace

import numpy as np

from orchestrator.config.grid import Trial
from orchestrator.store.stages import digest
from trainers.data.corpus import Corpus
from trainers.data.planting import noisy_labels
from trainers.methods.base import Evidence, Need, Validation, cross


@dataclass(frozen=True)
class Disclosure:
    """Gives each trial the evidence that its method has asked for."""

    corpus: Corpus
    _known: dict[tuple[frozenset[Need], float], tuple[Evidence, str]] = field(default_factory=dict)

    def evidence(self, trial: Trial) -> Evidence:
        """The evidence as it stands before any model has run."""
        return replace(self._shared(trial)[0], seed=trial.seed)

    def key(self, trial: Trial) -> str:
        """A hash of that evidence."""
        return digest([self._shared(trial)[1], trial.seed])

    def _shared(self, trial: Trial) -> tuple[Evidence, str]:
        needs, noise = trial.point.method.needs_in_force(), trial.point.label_noise
        if (needs, noise) not in self._known:
            train, validation = self.corpus.splits["train"], self.corpus.splits["validation"]
            assert train.attributes is not None and validation.attributes is not None
            labels = noisy_labels(train.truth.labels, len(self.corpus.classes), noise).copy()
            told = Validation(validation.truth.labels.copy(), validation.attributes.copy())
            if "validation_groups" not in needs:
                told = Validation(told.labels, np.zeros_like(told.labels))
            groups = cross(labels * self.corpus.groups_have_label, train.attributes)  # true ones would show the flips
            evidence = Evidence(
                labels,
                groups=groups if "groups" in needs else None,
                attributes=train.attributes.copy() if "groups" in needs else None,
                environments=self.corpus.environments if "environments" in needs else None,
                validation=told if needs & {"validation_labels", "validation_groups"} else None,
                min_size=_effective(validation.truth.min_size, told) if "min_size" in needs else 1,
            )
            arrays = [labels, evidence.groups, evidence.environments, *(evidence.validation or ())]
            for array in (*arrays, evidence.attributes):
                if array is not None:
                    array.flags.writeable = False  # other trials get the same arrays
            content = [None if a is None else a.tolist() for a in arrays]
            self._known[needs, noise] = evidence, digest(content + [evidence.min_size] * (evidence.min_size > 1))
        return self._known[needs, noise]


def _effective(min_size: int, validation: Validation) -> int:
    """1 where the limit does not tell the groups apart, so that it is in a key only where it changes a result."""
    sizes = np.bincount(validation.groups)
    return min_size if sizes.min() < min_size <= sizes.max() else 1
