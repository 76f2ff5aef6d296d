"""The stage that finds groups by the search of `discover`, in an ordinary model's validation errors."""

from dataclasses import dataclass

import numpy as np

from detection.slices import MAX_TRAINING_ROWS, SEARCH_VERSION
from detection.slices.fields import Fields, Labelled
from orchestrator.stages.base import Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.groups import FindGroups
from orchestrator.stages.inputs import TrialInputs
from orchestrator.stages.train import FirstTraining
from orchestrator.store.stages import digest
from trainers.data.corpus import subsample
from trainers.data.finding_settings import FindingSettings
from trainers.data.found_groups import grouping_by


@dataclass(frozen=True, eq=False, kw_only=True)
class DiscoverGroups(FindGroups):
    """It searches only the text, since any other column may be a group label."""

    step = "discovered"
    title = "Discover groups"
    resource = Resource.CPU

    texts: dict[str, list[str]]  # by column, in the order of `labels`
    clusters: np.ndarray | None  # of the validation rows

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        corpus, (ordinary,) = inputs.sweep.corpus, earlier.all(FirstTraining)
        train, validation = corpus.splits["train"], corpus.splits["validation"]
        columns = zip(corpus.text_columns, train.texts, validation.texts, strict=True)
        texts, clusters = {name: [*learnt, *searched] for name, learnt, searched in columns}, validation.truth.clusters
        spec = {
            "version": 1,
            "search": SEARCH_VERSION,
            "columns": corpus.text_columns,
            "clusters": None if clusters is None else digest(clusters.tolist()),
        }
        return [cls(texts=texts, clusters=clusters, **cls.fields(inputs, ordinary.id, spec))]

    def run(self, context: Context) -> None:
        from detection.slices.search import find_slices

        def only(rows: np.ndarray) -> Labelled:
            texts = {name: [cells[row] for row in rows.tolist()] for name, cells in self.texts.items()}
            return Labelled(Fields(texts), self.labels[rows])

        searched = only(np.arange(self.training_rows, len(self.labels)))
        learnt = only(subsample(np.arange(self.training_rows), MAX_TRAINING_ROWS))
        predictions = context.store.read_array(self.parents[0], "logits-validation")[-1].argmax(axis=1)
        search = find_slices(*searched, predictions, self.classes, clusters=self.clusters, training=learnt)
        findings = [
            FindingSettings.of(each.name, None if each.label is None else self.classes[each.label], each.rule)
            for each in search.findings
        ]
        found = grouping_by(findings, Fields(self.texts), self.labels, self.classes, self.training_rows)
        reason = "no finding has enough training rows for a group" if findings else "the search found no failing slice"
        details = {"findings": [each.model_dump(exclude_none=True) for each in findings]}
        self.finish(context.store, found or reason, details)
