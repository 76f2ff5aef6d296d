"""What in a sweep's data could make its figures mislead. `plan` and the results give the same warnings."""

from collections.abc import Mapping

import numpy as np

from orchestrator.planning.plan import Plan
from orchestrator.results.records import Checks, SplitSizes, TokenizerChecks
from orchestrator.wording import counted
from trainers.data.corpus import Corpus
from trainers.data.groups import check_sizes
from trainers.data.preflight import leaked_rows, text_shares
from trainers.data.settings import SPLITS
from trainers.errors import listed
from trainers.methods.base import found_source
from trainers.metrics.accuracy import ungrouped_rows
from trainers.models.pretrained import Pretrained

MUCH = 0.1  # of a group's texts that are cut, or of its tokens that are unknown
MOST_NAMED = 6


def check_data(plan: Plan, known: Checks | None = None) -> Checks:
    """`known` are the checks of the same rows and tokenizers. With them, no tokenizer is loaded."""
    corpus, shares = plan.corpus, [_shares(plan, model, known) for model in _tokenizers(plan)]
    masks = {split: ungrouped_rows(corpus.splits[split].truth, corpus.classes) for split in SPLITS}
    sizes = {name: {split: int(masks[split][name].sum()) for split in SPLITS} for name in masks["train"]}
    checks = Checks(
        leaks={split: int(mask.sum()) for split, mask in leaks_of(plan).items()},
        ungrouped={name: SplitSizes(**each) for name, each in sizes.items() if any(each.values())},
        truncated={name: max(each.truncated[name] for each in shares) for name in shares[0].truncated},
        unknown_tokens={name: max(each.unknown_tokens[name] for each in shares) for name in shares[0].unknown_tokens},
    )
    return checks.replace(tokenizers=shares) if shares[1:] else checks


def _tokenizers(plan: Plan) -> list[Pretrained]:
    """One model for each way in which the sweep's models read the texts."""
    return list({(model.fingerprint, model.settings.max_length): model for model in plan.models}.values())


def _shares(plan: Plan, model: Pretrained, known: Checks | None) -> TokenizerChecks:
    revision, length = model.fingerprint, model.settings.max_length
    if known:
        own = known.of(revision, length)
        truncated, unknown = own.truncated, own.unknown_tokens
    else:
        from trainers.models.building import load_tokenizer

        # A fold's three splits have every row once.
        truncated, unknown = text_shares(plan.parts[0].corpus, load_tokenizer(model), length)
    return TokenizerChecks(revision=revision, max_length=length, truncated=truncated, unknown_tokens=unknown)


def leaks_of(plan: Plan) -> dict[str, np.ndarray]:
    """For each scored split, a mask of the rows whose text a model has been trained or selected on."""
    if (folding := plan.folding) is None:
        return plan.graph.inputs.once("leaks", lambda: leaked_rows(plan.corpus))
    by_fold = [leaks_of(part) for part in plan.folds]
    return by_fold[0] | {name: folding.pooled(name, [each[name] for each in by_fold]) for name in folding.tested_in}


def data_warnings(plan: Plan, checks: Checks) -> list[str]:
    """Every warning that is known before anything trains."""
    corpus, several = plan.corpus, len({model.settings.name for model in plan.models}) > 1

    def about(model: Pretrained, warnings: list[str]) -> list[str]:
        return [f"{model.settings.name}: " * several + warning for warning in warnings]

    notes = dict.fromkeys(note for model in map(plan.model_of, plan.sweep.trials) for note in about(model, model.notes))
    selects = not plan.sweep.settings.select.groups  # by the given groups, or else those of validation rows are idle
    idle = [] if selects else check_sizes("validation", corpus.splits["validation"].truth)
    warnings = [each for each in corpus.warnings if each not in idle]
    warnings += [*notes, *_leaks(corpus, checks), *_left_out(corpus, selects)]
    if rows := sum(sizes.test for sizes in checks.ungrouped.values()):
        warnings.append(
            f"{rows:,} of {len(corpus.splits['test'].rows):,} test rows are in no group. The tables show them, "
            "but they are never the worst group, so a method can gain at their cost."
        )
    unread = dict.fromkeys(each for model in _tokenizers(plan) for each in about(model, _unread(model, checks)))
    return [*warnings, *unread, *_method_cautions(plan)]


def _unread(model: Pretrained, checks: Checks) -> list[str]:
    length, warnings = model.settings.max_length, []
    shares = checks.of(model.fingerprint, length)
    if groups := _worst(shares.unknown_tokens):
        warnings.append(
            f"The model's tokenizer cannot read much of the text. Unknown tokens, by group: {groups}. "
            "Set model.name to a multilingual model, or to one for this language."
        )
    if groups := _worst(shares.truncated):
        warnings.append(f"model.max_length ({length}) cuts many texts: {groups}. Consider raising it.")
    return warnings


def _leaks(corpus: Corpus, checks: Checks) -> list[str]:
    warnings = []
    for name, count in checks.leaks.items():
        if count:
            split = corpus.splits[name]
            rows = f"{name} rows" if name in SPLITS else f"rows of {name!r}"
            earlier = "training" if name == "validation" else "training or validation"
            effect = "Selection favours memorising" if name == "validation" else "Such leaks make the figures too good"
            warnings.append(f"{count:,} of {len(split.rows):,} {rows} repeat the text of a {earlier} row. {effect}.")
    return warnings


def _left_out(corpus: Corpus, selects: bool) -> list[str]:
    warnings = []
    for split, role in (*[("validation", "selection")] * selects, ("test", "the worst group")):
        truth = corpus.splits[split].truth
        small = [name for name, n in zip(truth.group_names, truth.sizes, strict=True) if 0 < n < truth.min_size]
        if not small:
            continue
        counting = {label for group in truth.deciding for label in np.unique(truth.labels[truth.members(group)])}
        lost = [corpus.classes[label] for label in np.unique(truth.labels) if label not in counting]
        whole = f" That leaves out every row of the class{'es' * (len(lost) > 1)} {listed(lost)}." if lost else ""
        warnings.append(
            f"Left out of {role}, with under {counted(truth.min_size, f'{split} row')} (data.groups.min_size): "
            f"{listed(small)}.{whole}"
        )
    return warnings


def much_affected(shares: Mapping[str, float]) -> list[str]:
    """The groups whose share calls for a warning, the highest first."""
    return sorted((name for name, share in shares.items() if share >= MUCH), key=lambda name: -shares[name])


def _worst(shares: Mapping[str, float]) -> str:
    names = much_affected(shares)
    more = f" and {len(names) - MOST_NAMED:,} more" if names[MOST_NAMED:] else ""
    return ", ".join(f"{shares[name]:.0%} in {name!r}" for name in names[:MOST_NAMED]) + more


def _method_cautions(plan: Plan) -> list[str]:
    evidence = plan.graph.inputs.disclosure.evidence
    trials = {trial.point.entry: trial for trial in plan.sweep.trials if not found_source(trial.point.method)}.values()
    found = (f"{t.point.label}: {each}" for t in trials for each in t.point.method.cautions(evidence(t)))
    return list(dict.fromkeys(found))
