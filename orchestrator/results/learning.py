"""Finds the trainings that stalled or had not converged, and warns of the selected ones."""

import statistics
from collections import Counter
from dataclasses import replace

import numpy as np

from orchestrator.planning.plan import Plan
from orchestrator.results.outcome import Outcome
from orchestrator.results.records import Fault
from orchestrator.stages.train import Predicts, Training
from orchestrator.stats.learning import final_rise, gives_one_class, loss_never_fell
from orchestrator.stats.scores import predicted_from, threshold_for
from orchestrator.stats.selection import choose_checkpoint
from orchestrator.wording import counted, joined

MOST_NAMED = 4


def with_fault(plan: Plan, outcome: Outcome) -> Outcome:
    """The outcome of a finished trial, with what went wrong in its training, if anything did."""
    assert outcome.training
    truth, rule = plan.graph.validation(outcome.trial.point.label_noise), plan.sweep.settings.select
    (model,), predictions = plan.lineage(outcome.trial).all(Predicts), outcome.predicted(plan, "validation").classes
    if isinstance(model, Training) and model.is_untouched:
        return outcome
    if gives_one_class(predictions, truth):
        return replace(outcome, fault="one_class")
    if not isinstance(model, Training):  # a refitted last layer has neither a loss curve nor epochs
        return outcome
    if loss_never_fell(
        [each["loss"] for each in plan.store.info(model.id)["curve"] if "loss" in each], predictions, truth
    ):
        return replace(outcome, fault="flat_loss")
    last = len(outcome.history) - 1
    # A robust method is often stopped early on purpose: its average rises while its worst group falls.
    if outcome.checkpoint == last and (
        model.is_plain or choose_checkpoint(outcome.history, rule.model_copy(update={"checkpoint": "best"})) == last
    ):
        epochs = plan.store.read_array(model.id, "logits-validation")
        classes = [predicted_from(logits, threshold_for(logits, truth, rule)).classes for logits in epochs]
        if rise := final_rise(np.array(classes), truth):
            return replace(outcome, fault="still_rising", rise=rise)
    return outcome


def learning_warnings(plan: Plan, chosen: list[Outcome]) -> list[str]:
    """One warning for each fault of the selected trials, however many have it."""
    trials = Counter(outcome.trial.point.entry for outcome in chosen)

    def having(fault: Fault) -> list[Outcome]:
        return [outcome for outcome in chosen if outcome.fault == fault]

    def subject(outcomes: list[Outcome]) -> str:
        entries = list(dict.fromkeys(outcome.trial.point.entry for outcome in outcomes))
        names = entries if len(entries) <= MOST_NAMED else [*entries[:3], f"{len(entries) - 3:,} more"]
        noun = "trial" if plan.folds or entries[1:] else "seed"
        return f"{joined(names)}, on {len(outcomes):,} of {counted(sum(trials[each] for each in entries), noun)}"

    warnings = []
    if constant := having("one_class"):
        threshold = "a looser select.threshold, " * bool(plan.sweep.settings.select.threshold)
        warnings.append(
            f"{subject(constant)}: the model gives every validation row the same class, so the training stalled. "
            f"Try {threshold}{_other_rates(constant)}, train.warmup: 0.1, or more train.epochs."
        )
    if flat := having("flat_loss"):
        warnings.append(
            f"{subject(flat)}: the loss never fell and the model only guesses, so the training stalled. "
            f"Try {_other_rates(flat)}, or more train.epochs. If none helps, the texts may not tell the labels apart."
        )
    # One seed of several can rise by chance.
    counts = Counter(outcome.trial.point.entry for outcome in having("still_rising"))
    if rising := [o for o in having("still_rising") if 2 * counts[o.trial.point.entry] > trials[o.trial.point.entry]]:
        entry, first = rising[0].trial.point.entry, rising[0].rise
        assert first
        rises = [o.rise for o in rising if o.rise and o.trial.point is rising[0].trial.point]
        earlier, last = (statistics.fmean(ends) for ends in zip(*((r.earlier, r.last) for r in rises), strict=True))
        whose = f"For {entry}, validation" if rising[-1].trial.point.entry != entry else "Validation"
        warnings.append(
            f"{subject(rising)}: the training had not converged. {whose} accuracy still rose from {earlier:.1%} after "
            f"epoch {first.earlier_epoch} to {last:.1%} after epoch {first.last_epoch}, the last. "
            "Raise train.epochs, or train.lr."
        )
    return warnings


def _other_rates(outcomes: list[Outcome]) -> str:
    """A rate that is too low and one that is too high stall alike."""
    rate = outcomes[0].trial.point.train.lr
    return f"other rates, as in train.lr: [{rate / 10:.2g}, {rate * 10:.2g}]"
