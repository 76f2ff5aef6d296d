"""The lines under the tables, made from `results.json` alone."""

from collections import Counter, defaultdict

from orchestrator.config.grid import describe_params
from orchestrator.report.budget import budget_notes, point_noun, trials_run
from orchestrator.report.caveats import some_of
from orchestrator.report.found_groups import found_notes
from orchestrator.report.methods import named
from orchestrator.report.reference import reference_notes
from orchestrator.report.repair import repair_notes
from orchestrator.results.records import Results, TrialRecord
from orchestrator.stats.comparison import HEADLINE
from orchestrator.wording import LEVEL, counted, joined

MOST_LINES = 8  # of one kind


def notes(results: Results) -> list[str]:
    rule = results.selection
    chosen = f"{'epochs and ' * (rule.checkpoint == 'best')}{point_noun(results)}s".capitalize()
    floor = f", among those with {rule.min_accuracy:.1%} average accuracy" if rule.min_accuracy else ""
    selection = f"{chosen} were selected by {rule.description}{floor}."
    baseline = named(results, results.baseline)
    test = f"corrected resampled t-test over {results.folds.count} folds" if results.folds else "paired t-test"
    stars = f"* differs from {baseline} at p < {LEVEL} ({test}); ** also after Holm's correction."
    least, ungrouped = results.settings.data.groups.min_size, results.checks and results.checks.ungrouped
    bracketed = any(0 < sizes.test < least for sizes in results.groups.values()) or bool(ungrouped)
    return [
        *["(n): these rows are never the worst group."] * bracketed,
        *[stars] * bool(results.comparisons),
        *reference_notes(results),
        *repair_notes(results),
        *budget_notes(results),
        selection,
        *found_notes(results),
        *_untouched(results),
        *_folds(results),
        *_pruning(results),
        *_stalled(results),
        *_undefined_tests(results),
        *_shared_trainings(results),
    ]


def _untouched(results: Results) -> list[str]:
    lines = []
    if labels := list(filter(results.is_untouched, results.methods)):
        seeds = (
            " Its one result stands for every seed, so a p-value against it shows only how the other method's seeds "
            "vary. The intervals also cover the test rows."
        )
        one_model = seeds * bool(results.settings.seeds[1:] and results.comparisons and not results.folds)
        threshold = " Its threshold is chosen as the others' are." * bool(results.selection.threshold)
        lines.append(f"Not trained here: {joined(labels)}.{one_model}{threshold}")
    if labels or any(trial.settings.get("start") == "untouched" for trial in results.trials):
        lines.append("If the given model was trained on any of the validation or test rows, its figures are too good.")
    return lines


def _folds(results: Results) -> list[str]:
    if not (folds := results.folds):
        return []
    lines = [
        f"{folds.count}-fold cross-validation: each row was tested once, by a model that had not seen it. "
        "Each fold selected on its own validation rows."
    ]
    for entry in results.selected:
        points = Counter(describe_params(fold.selected[entry]) for fold in folds.each if entry in fold.selected)
        if len(points) > 1:
            choices = "; ".join(f"{point} in {counted(count, 'fold')}" for point, count in points.most_common())
            lines.append(f"The folds chose differently for {entry}: {choices}.")
    return _capped(lines)


def _pruning(results: Results) -> list[str]:
    trials = trials_run(results)
    pruned = [trial for trial in trials if trial.pruned]
    points = Counter(entry for entry, _ in dict.fromkeys((t.entry, describe_params(t.params)) for t in pruned))
    dropped = ", ".join(f"{counted(count, point_noun(results))} of {entry}" for entry, count in points.items())
    saved = sum(trial.status == "pruned" for trial in pruned)
    return [f"Pruned: {dropped}. So {saved:,} of {len(trials):,} trials did not run."] if pruned else []


def _stalled(results: Results) -> list[str]:
    """The selected trials that stalled have a warning instead."""
    others = (trial for trial in trials_run(results) if not (trial.selected or trial.selected_in_fold))
    points = [_point(trial) for trial in others if trial.fault in ("one_class", "flat_loss")]
    names = some_of(list(dict.fromkeys(points)))
    return [f"Training stalled in {counted(len(points), 'trial')} that selection passed over: {names}"] * bool(points)


def _undefined_tests(results: Results) -> list[str]:
    rows = [row for row in results.comparisons if row.metric in HEADLINE and row.reason]
    methods = defaultdict(list)
    for method, reason in dict.fromkeys((row.method, row.reason) for row in rows):
        methods[reason].append(method)
    return [f"No p-value for {', '.join(names)}: {reason}." for reason, names in methods.items()]


def _shared_trainings(results: Results) -> list[str]:
    points = defaultdict(list)
    for trial in results.trials:
        if trial.training and not results.is_untouched(trial.method):
            points[trial.training].append(_point(trial))
    shared = Counter(tuple(names) for names in points.values() if len(names) > 1)
    noun = "trial" if results.folds else "seed"
    lines = [f"The same training, on {counted(seeds, noun)}: {'; '.join(names)}." for names, seeds in shared.items()]
    return _capped(lines)


def failures(results: Results) -> list[str]:
    seeds = defaultdict(list)
    for trial in trials_run(results):
        if trial.status == "failed":
            seeds[_point(trial) + f", fold {trial.fold}" * bool(trial.fold), trial.error].append(trial.seed)
    lines = [f"Failed: {point}, seed {', '.join(map(str, each))}: {error}" for (point, error), each in seeds.items()]
    if not any(trial.method == results.baseline and trial.selected for trial in results.trials):
        lines.insert(
            0,
            f"The baseline, {named(results, results.baseline)}, has no finished trial to compare with.",
        )
    return _capped(lines)


def _point(trial: TrialRecord) -> str:
    return f"{trial.method} {describe_params(trial.params)}".strip()


def _capped(lines: list[str]) -> list[str]:
    more = [f"… and {len(lines) - MOST_LINES:,} more like this, in results.json."] if lines[MOST_LINES:] else []
    return lines[:MOST_LINES] + more
