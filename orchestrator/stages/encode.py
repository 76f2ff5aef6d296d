"""The encode stage: the outputs of a model's frozen layers for one part of a split, which every training reads."""

import math
import tempfile
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from orchestrator.stages.base import Cost, Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.inputs import SweepInputs, TrialInputs
from orchestrator.stages.prepare import Prepare, PrepareSet, read_tokens
from orchestrator.store.stages import StageId
from trainers.data.states import StatesFile, with_states
from trainers.data.tokens import Tokens
from trainers.models.pretrained import Pretrained

if TYPE_CHECKING:
    from trainers.models.classifiers import Classifier

PART_ROWS, MOST_PARTS = 2048, 32  # of a split. Each part loads the model.


@dataclass(frozen=True, eq=False, kw_only=True)
class Encode(Stage):
    """It is keyed by the text and the frozen layers alone, so other labels, methods and seeds share it."""

    step = kind = "encode"
    title = "Run the frozen layers"
    resource = Resource.WORKER
    is_cache = True

    tokens: StageId
    split: str  # within those tokens

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        sweep, (prepare,) = inputs.sweep, earlier.all(Prepare)
        if not sweep.pretrained.tune.stores_states:
            return []
        sources = [(prepare.id, split, texts) for split, texts in prepare.texts.items()]
        sources += [(each.id, PrepareSet.split, each.texts) for each in earlier.all(PrepareSet)]
        return sweep.once(("encode", prepare.key), lambda: [s for each in sources for s in cls._of(sweep, *each)])

    @classmethod
    def _of(cls, sweep: SweepInputs, tokens: StageId, split: str, texts: list[list[str]]) -> list[Stage]:
        specs = _specs(sweep.pretrained, tokens, split, len(texts[0]))
        return [
            cls(spec=spec, parents=(tokens,), cost=Cost(encoded=len(range(*spec["rows"]))), tokens=tokens, split=split)
            for spec in specs
        ]

    def run(self, context: Context) -> None:
        from trainers.models.building import build_classifier
        from trainers.training.encoding import encode

        store, rows, counts = context.store, np.arange(*self.spec["rows"]), list[int]()
        model, tokens = build_classifier(context.pretrained, 2, seed=0), read_tokens(store, self.tokens, self.split)
        for count, vectors in encode(model, tokens, rows, context.process_group().device):
            store.write_array(self.id, _file(len(counts)), vectors)
            counts.append(count)
            context.report(sum(counts) / len(rows))
        store.finish(self.id, {"rows": counts})


def encodings(lineage: Lineage, texts: Collection[str] | None = None) -> tuple[StageId, ...]:
    """A trial's encode stages: all, or those of the texts with these keys."""
    return tuple(stage.id for stage in lineage.all(Encode) if texts is None or stage.spec["texts"] in texts)


class InputReader(ExitStack):
    """Gives a model the rows that it reads: tokens and, if it has frozen layers, their outputs.

    Those that the store lacks, as after `clean`, are computed for the time of the `with` block.
    """

    def __init__(self, context: Context, model: "Classifier") -> None:
        super().__init__()
        self._context, self._model = context, model

    def read(self, stage: StageId, split: str) -> Tokens:
        from trainers.training.encoding import encoded_in

        context, store, tune = self._context, self._context.store, self._model.tune
        tokens = read_tokens(store, stage, split)
        if not tune.stores_states:
            return tokens
        parts = [StageId(Encode.kind, spec) for spec in _specs(context.pretrained, stage, split, len(tokens))]
        folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="robust-sweep-")))
        if not all(map(store.has, parts)):
            return encoded_in(folder, self._model, tokens, context.process_group().device)
        files = [
            StatesFile.at(store.on_disk(part, f"{_file(number)}.npy", folder), rows)
            for part in parts
            for number, rows in enumerate(store.info(part)["rows"])
        ]
        return with_states(tokens, files, tune.mode == "top")


def _specs(pretrained: Pretrained, tokens: StageId, split: str, rows: int) -> list[dict[str, Any]]:
    """The parts depend on the number of rows alone, so that any cluster finds them."""
    texts = tokens.spec["texts"] if tokens.kind == PrepareSet.kind else tokens.spec["texts"][split]
    shared = {"version": 1, "texts": texts, **{key: tokens.spec[key] for key in ("model", "max_length")}}
    parts = min(MOST_PARTS, math.ceil(rows / PART_ROWS))
    spans = ([rows * part // parts, rows * (part + 1) // parts] for part in range(parts))
    return [shared | pretrained.for_frozen_layers() | {"rows": span} for span in spans]


def _file(number: int) -> str:
    return f"states-{number:05}"
