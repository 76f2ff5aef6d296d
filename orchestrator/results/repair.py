"""Works out what a trial of `debias` found and decided."""

from typing import cast

import numpy as np

from detection.bias.words import Word
from detection.slices.text import tokens
from orchestrator.config.grid import Trial
from orchestrator.planning.plan import Plan
from orchestrator.results.repair_records import Change, RepairRecord, WordRecord
from orchestrator.stages.bias import BiasModel, read_log_bias
from orchestrator.stages.inputs import SweepInputs
from orchestrator.stages.repair import both_models, trade_off
from orchestrator.stages.train import Predicts
from orchestrator.stats.scores import predicted_from, threshold_for
from orchestrator.wording import in_quotes, joined
from trainers.methods.debias import Debias, counter_examples


def repair_of(plan: Plan, trial: Trial) -> RepairRecord | None:
    inputs, lineage, corpus = plan.graph.inputs_of(trial), plan.graph.lineage(trial), plan.corpus
    if not (bias := lineage.first(BiasModel)):
        return None
    method, info = cast(Debias, trial.point.method), plan.store.info(bias.id)
    (ordinary, repair), decided = both_models(lineage), trade_off(inputs, lineage, method.budget)

    def on_counter_examples(split: str) -> Change | None:
        labels, log_bias = corpus.splits[split].truth.labels, read_log_bias(plan.store, bias.id, split)
        if repair is None or log_bias is None or not len(log_bias):
            return None
        if not (against := counter_examples(log_bias, labels, bias.evidence.labels)).any():
            return None
        before, after = (
            float((_predicted(inputs, model, split) == labels)[against].mean()) for model in (ordinary, repair)
        )
        return Change(rows=int(against.sum()), ordinary=before, repaired=after)

    splits = ("validation", "test") if decided.verdict == "repaired" else ("validation",)
    whole = Change(rows=inputs.rows("validation"), ordinary=decided.ordinary, repaired=decided.repaired)
    words = [
        WordRecord(
            word=word.text,
            column=corpus.text_columns[word.column],
            label=corpus.classes[word.label],
            rows=word.rows,
            share=word.share,
            shortcut=word.is_shortcut,
            reason=word.status,
        )
        for word in (Word(**each) for each in info["words"])
    ]
    return RepairRecord(
        verdict=decided.verdict,
        bias=method.bias,
        column=None if info["column"] is None else corpus.text_columns[info["column"]],
        words=words,
        explained=info["explained"],
        budget=method.budget,
        validation=whole if repair else None,
        counter_examples={split: change for split in splits if (change := on_counter_examples(split))},
    )


def _predicted(inputs: SweepInputs, model: Predicts, split: str) -> np.ndarray:
    validation, logits = (
        inputs.store.read_array(model.id, f"logits-{name}")[inputs.chosen_epoch(model.id)]
        for name in ("validation", split)
    )
    return predicted_from(logits, threshold_for(validation, inputs.validation, inputs.select)).classes


def repair_warnings(trial: Trial, repair: RepairRecord | None) -> list[str]:
    if repair is None:
        return []
    warnings, listed = [], {tuple(tokens(word.word)) for word in repair.words}
    if repair.verdict == "no_shortcut":
        warnings.append("it found no shortcut worth removing, so the result is ERM's.")
    if repair.verdict == "over_budget":
        warnings.append(
            f"the repair costs more validation accuracy than its budget of {100 * repair.budget:g} points, so the "
            "result is ERM's. To keep the repair, raise `budget`, or `strike` the words that are true cues."
        )
    if idle := [word for word in cast(Debias, trial.point.method).strike if tuple(tokens(word)) not in listed]:
        warnings.append(f"`strike` has {joined(list(map(in_quotes, idle[:5])))}, which the bias model had not chosen.")
    return warnings
