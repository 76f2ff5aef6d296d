"""The untouched model as a stage: a training without a recipe, which stores its logits and no weights."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from orchestrator.stages.base import Cost, Lineage, Resource, Stage
from orchestrator.stages.context import Context
from orchestrator.stages.inputs import INFERENCE_COST, TrialInputs
from orchestrator.stages.prepare import Prepare, PrepareSet, read_tokens
from orchestrator.stages.train import FinalTraining, FirstTraining, Training, training_spec
from trainers.errors import InputError
from trainers.methods.last_layer import LastLayerMethod

if TYPE_CHECKING:
    from trainers.data.tokens import Tokens
    from trainers.models.classifiers import Classifier


@dataclass(frozen=True, eq=False, kw_only=True)
class UntouchedModel(FinalTraining):
    step = "untouched"
    title = "Score the untouched model"
    resource = Resource.WORKER

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        return [cls(**_fields(inputs, earlier))]

    def run(self, context: Context) -> None:
        _score(self, context)


@dataclass(frozen=True, eq=False, kw_only=True)
class UntouchedFirstModel(FirstTraining):
    """The same stage, as the model whose last layer a method fits anew."""

    step = "untouched_first"
    title = UntouchedModel.title
    resource = Resource.WORKER

    @classmethod
    def plan(cls, inputs: TrialInputs, earlier: Lineage) -> list[Stage]:
        export = inputs.sweep.pretrained.export
        if export and export.about.ensemble and isinstance(inputs.method, LastLayerMethod):
            raise InputError(
                f"{inputs.sweep.pretrained.settings.name} ends in dpe's ensemble, and has no last layer to refit. "
                "Start from the model that it was made of, or remove `start`."
            )
        return [cls(**_fields(inputs, earlier))]

    def run(self, context: Context) -> None:
        _score(self, context)


def _fields(inputs: TrialInputs, earlier: Lineage) -> dict[str, Any]:
    """The seed is in no key, so all seeds share the stage."""
    sweep, prepare = inputs.sweep, earlier.all(Prepare)[0].id
    spec = training_spec(inputs, earlier, inputs.trial.point.train, None) | {"recipe": None, "seed": 0}
    if (export := sweep.pretrained.export) and export.about.threshold is not None:
        spec["threshold"] = [sweep.corpus.classes.index(str(sweep.corpus.positive)), export.about.threshold]
    sets, rows = tuple(stage.id for stage in earlier.all(PrepareSet)), sum(map(sweep.rows, sweep.corpus.scored))
    return {
        "spec": spec,
        "parents": (prepare, *sets),
        "cost": Cost(INFERENCE_COST * rows, disk_bytes=4 * rows * len(sweep.corpus.classes)),
        "prepare": prepare,
        "scored_sets": sets,
        "labels": inputs.evidence.labels,
    }


def _score(stage: Training, context: Context) -> None:
    from trainers.training.inference import predict

    store, group, started, model = context.store, context.process_group(), time.time(), stage.untrained(context)
    scored = {name: read_tokens(store, stage.prepare, name) for name in stage.prepare.spec["texts"] if name != "train"}
    scored |= {tokens.key: read_tokens(store, tokens, PrepareSet.split) for tokens in stage.scored_sets}
    for done, (name, tokens) in enumerate(scored.items(), start=1):
        store.write_array(stage.id, f"logits-{name}", predict(model, tokens, stage.recipe, group)[None])
        context.report(done / len(scored))
    finished = time.time()
    info = {
        "checkpoints": [0],
        "curve": [{"step": 0, "time": finished}],
        "ran_on": {"device": group.device.type, "precision": "fp32"},
        "warnings": _cut_short(model, scored["test"], context),
    }
    store.finish(stage.id, info | {"started": started, "finished": finished})


def _cut_short(model: "Classifier", test: "Tokens", context: Context) -> list[str]:
    """An export says how much of a text it reads. Any other model may be deployed with more than the sweep gives it."""
    from trainers.models.building import load_tokenizer
    from trainers.models.fine_tuned import USUAL_LENGTH, length_limit

    length = context.pretrained.settings.max_length
    limit, full = length_limit(model.network, load_tokenizer(context.pretrained)), int((test.lengths >= length).sum())
    if context.pretrained.export or not full or (limit or USUAL_LENGTH) <= length:
        return []
    return [
        f"{full:,} of {len(test):,} test rows reach model.max_length ({length}), and `evaluate` would read up to "
        f"{limit or USUAL_LENGTH:,} tokens. Set it to the length with which the model is deployed."
    ]
