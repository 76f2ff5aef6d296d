"""The prepare step: the splits' tokens, the training labels, and the tokens of each out-of-distribution set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.stages.base import Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.inputs import SweepInputs, TrialInputs
from orchestrator.store.stages import StageId, Store, digest
from trainers.data.settings import SPLITS
from trainers.data.tokens import Tokens, tokenize

_ARRAYS = ("ids", "types", "lengths")


@dataclass(frozen=True, eq=False, kw_only=True)
class Prepare(Stage):
    """Tokenises the splits. Groups and the other splits' labels only score predictions, so they are not in its key."""

    step = kind = "prepare"
    title = "Tokenise"
    resource = Resource.DRIVER

    texts: dict[str, list[list[str]]]  # by split
    labels: np.ndarray

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        sweep, splits = inputs.sweep, inputs.sweep.corpus.splits

        def stages() -> list[Stage]:
            spec = (sweep.tokens or _tokens_of(sweep, SPLITS)).spec
            texts = {name: splits[name].texts for name in spec["texts"] if name in splits}
            others = [name for name in sweep.corpus.ood if sweep.text_keys[name] not in spec["texts"].values()]
            return [
                cls(spec=spec, texts=texts, labels=splits["train"].truth.labels),
                *(PrepareSet(spec=set_tokens(sweep, name).spec, texts=splits[name].texts) for name in others),
            ]

        return sweep.once(("prepare", sweep.tokens and sweep.tokens.key), stages)

    def run(self, context: Context) -> None:
        context.store.write_array(self.id, "labels", self.labels)
        _tokenise(self.id, self.texts, context)


@dataclass(frozen=True, eq=False, kw_only=True)
class PrepareSet(Stage):
    """Tokenises one out-of-distribution set. It is keyed by the set's text and not by its name."""

    step = kind = "tokens"
    title = "Tokenise an out-of-distribution set"
    resource = Resource.DRIVER
    split = "set"  # under which `read_tokens` finds them

    texts: list[list[str]]

    def run(self, context: Context) -> None:
        _tokenise(self.id, {self.split: self.texts}, context)


def set_tokens(sweep: SweepInputs, name: str) -> StageId:
    return StageId(PrepareSet.kind, {"version": 1, "texts": sweep.text_keys[name], **_tokenizer_spec(sweep)})


def all_texts(sweep: SweepInputs) -> StageId:
    """A key of every text in the sweep. Store format 1 may have such a stage, with trainings keyed by it."""
    return _tokens_of(sweep, tuple(sweep.corpus.splits))


def alternatives(sweep: SweepInputs) -> list[StageId]:
    """The prepare stages that this sweep's trainings could read: the usual one, and then those of the same splits that
    also hold out-of-distribution sets, as the first release stored them."""
    usual, own = _tokens_of(sweep, SPLITS), all_texts(sweep)
    found = {usual.key: usual, own.key: own}
    for key in sweep.store.keys(Prepare.kind) if sweep.corpus.ood else ():
        if key not in found and (stored := sweep.store.find(Prepare.kind, key)):
            splits = {"texts": {name: stored.spec["texts"][name] for name in SPLITS}}
            if stored.spec | splits == usual.spec and sweep.store.has(stored):
                found[key] = stored
    return list(found.values())


def _tokens_of(sweep: SweepInputs, splits: tuple[str, ...]) -> StageId:
    labels = sweep.once("labels", lambda: digest(sweep.corpus.splits["train"].truth.labels.tolist()))
    texts = {name: sweep.text_keys[name] for name in splits}
    return StageId(Prepare.kind, {"version": 1, "texts": texts, "labels": labels, **_tokenizer_spec(sweep)})


def _tokenizer_spec(sweep: SweepInputs) -> dict[str, Any]:
    return {"model": sweep.pretrained.fingerprint, "max_length": sweep.pretrained.settings.max_length}


def _tokenise(stage: StageId, texts: dict[str, list[list[str]]], context: Context) -> None:
    from trainers.models.building import load_tokenizer

    tokenizer = load_tokenizer(context.pretrained)
    for name, columns in texts.items():
        tokens = tokenize(tokenizer, columns, stage.spec["max_length"])
        for array in _ARRAYS:
            context.store.write_array(stage, f"{name}-{array}", getattr(tokens, array))
    context.store.finish(stage, {"pad_id": tokenizer.pad_token_id})


def read_tokens(store: Store, stage: StageId, split: str) -> Tokens:
    ids, types, lengths = (store.read_array(stage, f"{split}-{array}") for array in _ARRAYS)
    return Tokens(ids, types, lengths, store.info(stage)["pad_id"])
