"""The bias stage: what a model that sees only a shortcut makes of each row."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from orchestrator.stages.base import Cost, Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.infer import Infer
from orchestrator.stages.inputs import TrialInputs
from orchestrator.store.stages import StageId, Store, digest
from trainers.data.settings import SPLITS
from trainers.errors import InputError, nearest
from trainers.methods.base import Evidence
from trainers.methods.debias import BIAS_SETTINGS, Debias

if TYPE_CHECKING:
    from trainers.methods.debias_models import Bias


@dataclass(frozen=True, eq=False, kw_only=True)
class BiasModel(Stage):
    """Its key has no seed and, unless it is shallow, no network, so that all of a sweep's trials share it."""

    step = kind = "bias"
    title = "Bias model"
    resource = Resource.CPU

    evidence: Evidence
    texts: dict[str, list[list[str]]]  # by split, if it reads them
    shallow: list[Infer]
    samples: list[np.ndarray]  # the rows that each of those has seen

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        method, sweep, evidence = cast(Debias, inputs.method), inputs.sweep, inputs.evidence
        shallow = earlier.all(Infer)[1:]
        splits = SPLITS if method.bias in ("words", "partial") else ()
        settings = {key: value for key, value in method.effective_settings().items() if key in BIAS_SETTINGS}
        if method.bias == "partial":
            settings["column"] = _place(method.column, sweep.corpus.text_columns)
        told = [evidence.labels, *(evidence.validation or ()), evidence.attributes]
        told_key = sweep.once(  # a trial is planned again and again while it waits
            ("bias evidence", sweep.disclosure.key(inputs.trial)),
            lambda: digest([each.tolist() for each in told if each is not None]),
        )
        parents = tuple(stage for infer in shallow for stage in (infer.id, infer.training.id))
        spec: dict[str, Any] = {
            "version": 1,
            "bias": method.bias,
            "settings": settings,
            "classes": len(sweep.corpus.classes),
            "evidence": told_key,
            "texts": [sweep.text_keys[name] for name in splits],
            "parents": [parent.key for parent in parents],
        }
        stage = cls(
            spec=spec,
            parents=parents,
            cost=Cost(disk_bytes=4 * spec["classes"] * sum(map(sweep.rows, SPLITS))),
            evidence=evidence,
            texts={name: sweep.corpus.splits[name].texts for name in splits},
            shallow=shallow,
            samples=method.shallow_samples(evidence) if shallow else [],
        )
        return [stage]

    def run(self, context: Context) -> None:
        store, labels = context.store, self.evidence.labels
        bias = self._fitted(store)
        assert self.evidence.validation
        parts = bias.train, *np.split(bias.held_out, [len(self.evidence.validation.labels)])
        for split, scores in zip(SPLITS, parts, strict=True):
            store.write_array(self.id, split, scores.astype(np.float32))
        info = {"words": [word._asdict() for word in bias.words], "column": bias.column}
        store.finish(self.id, info | {"explained": bias.explained(labels), "found": bias.is_worth_removing(labels)})

    def _fitted(self, store: Store) -> "Bias":
        from detection.bias.screen import Rows
        from detection.slices.text import TokenizedColumn
        from trainers.methods import debias_models as models

        labels, classes, own = self.evidence.labels, self.spec["classes"], self.spec["settings"]
        held_out = self.evidence.validation
        assert held_out
        if self.shallow:
            logits = [store.read_array(infer.id, "logits") for infer in self.shallow]
            others = [store.read_array(self.shallow[0].training.id, f"logits-{split}")[-1] for split in SPLITS[1:]]
            return models.of_shallow_models(logits, np.concatenate(others), self.samples, labels)
        if self.evidence.attributes is not None:
            return models.of_groups(self.evidence.attributes, held_out.attributes, labels, classes)
        train, validation, test = (self.texts[split] for split in SPLITS)
        if self.spec["bias"] == "partial":
            both = [first + second for first, second in zip(validation, test, strict=True)]
            return models.of_one_column(train, both, labels, classes, own["column"])
        rows = [
            Rows([TokenizedColumn(column) for column in texts], truth)
            for texts, truth in ((train, labels), (validation, held_out.labels))
        ]
        return models.of_words(rows[0], rows[1], test, classes, Debias(**own))


def read_log_bias(store: Store, stage: StageId, split: str = "train") -> np.ndarray | None:
    """The bias model's log-probabilities, if it found a shortcut. One that reads groups scores no test row."""
    return store.read_array(stage, split) if store.info(stage)["found"] else None


def _place(column: str | None, columns: list[str]) -> int | None:
    if len(columns) < 2:
        raise InputError("bias: partial reads one text of a pair, and data.text has only one column. Use bias: words.")
    folded = [each.casefold() for each in columns]
    if column is not None and column.casefold() not in folded:
        raise InputError(f"column: {column!r:.80} is not in data.text. {nearest(column, columns)}")
    return None if column is None else columns.index(column) if column in columns else folded.index(column.casefold())
