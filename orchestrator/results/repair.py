"""Works out what a trial of `debias` found and decided."""

from typing import cast

import numpy as np

from detection.bias.words import Word
from detection.slices.text import tokens
from orchestrator.config.grid import Trial
from orchestrator.planning.plan import Plan
from orchestrator.results.repair_records import RepairRecord, RepairSide, WordRecord
from orchestrator.stages.bias import BiasModel, read_log_bias
from orchestrator.stages.repair import both_models, trade_off
from orchestrator.stages.train import Predicts
from orchestrator.wording import in_quotes, joined
from trainers.methods.debias import Debias, counter_examples


def repair_of(plan: Plan, trial: Trial) -> RepairRecord | None:
    inputs, lineage, corpus = plan.graph.inputs_of(trial), plan.graph.lineage(trial), plan.corpus
    if not (bias := lineage.first(BiasModel)):
        return None
    method, info = cast(Debias, trial.point.method), plan.store.info(bias.id)
    labels, log_bias = corpus.splits["validation"].truth.labels, read_log_bias(plan.store, bias.id, "validation")
    against = None if log_bias is None else counter_examples(log_bias, labels, bias.evidence.labels)

    def side(model: Predicts, accuracy: float) -> RepairSide:
        logits = plan.store.read_array(model.id, "logits-validation")[inputs.chosen_epoch(model.id)]
        right = [] if against is None else (logits.argmax(axis=1) == labels)[against]
        return RepairSide(accuracy=accuracy, counter_accuracy=float(np.mean(right)) if len(right) else None)

    (ordinary, repair), decided = both_models(lineage), trade_off(inputs, lineage, method.budget)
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
        counter_examples=None if against is None else int(against.sum()),
        ordinary=side(ordinary, decided.ordinary),
        repaired=side(repair, decided.repaired) if repair else None,
    )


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
