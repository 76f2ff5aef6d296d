"""The tables of `debias`: what it treated as a shortcut, and what the repair gained and cost."""

import statistics
from collections.abc import Iterator

from orchestrator.report.cells import of_first_fold
from orchestrator.report.table import Table, figure_column, text_column
from orchestrator.results.records import Results, TrialRecord
from orchestrator.results.repair_records import Change, RepairRecord
from orchestrator.wording import counted, in_quotes, joined

_REASONS = {
    "one_sided": "one text of a pair cannot settle the label",
    "unstable": "its link is much weaker on validation rows",
    "outlier": "it predicts far better than any other word",
    "unscreened": "screening is off",
    "added": "you added it",
    "true_cue": "it may be a true cue",
    "weak": "its link is weak",
    "struck": "you struck it out",
}
_VERDICTS = {"repaired": "repaired", "no_shortcut": "ERM's: no shortcut", "over_budget": "ERM's: over budget"}


def repair_tables(results: Results) -> Iterator[Table]:
    shown: list[object] = []
    for method, (first, *_) in (repairs := _repairs(results)).items():
        assert first.repair
        if first.repair.words and first.repair.words not in shown:
            shown.append(first.repair.words)
            yield _words(results, method, first.repair)
    trials = [trial for own in repairs.values() for trial in own]
    if any(trial.repair and trial.repair.validation for trial in trials):
        yield _trade_off(results, trials)


def repair_notes(results: Results) -> list[str]:
    lines, tried = [], False
    for method, (first, *_) in _repairs(results).items():
        repair = first.repair
        assert repair
        tried |= bool(repair.counter_examples)
        explains = f"explains {max(0, repair.explained):.1%} of the training labels' entropy"
        if repair.bias == "words" and repair.words:
            changes = f"methods.{method}.strike takes words out of the shortcut, and methods.{method}.add puts them in."
            lines.append(f"{method}'s shortcut {explains}. {changes}" if repair.validation else changes)
        elif repair.bias != "words":
            sees = {"partial": f"only {in_quotes(repair.column or '')}", "groups": "only a row's group"}
            lines.append(f"{method}'s bias model sees {sees.get(repair.bias, 'few rows')}, and {explains}.")
    meaning = "A counter-example is a row whose label the shortcut makes less than half as likely as it usually is."
    return lines + [meaning] * tried


def repair_sentences(results: Results) -> list[str]:
    """For the verdict: what the first method that kept a repair removed, and what that did on test rows."""
    for method, trials in _repairs(results).items():
        repairs = [trial.repair for trial in trials if trial.repair]
        if not (kept := [each.counter_examples["test"] for each in repairs if "test" in each.counter_examples]):
            continue
        words = list(dict.fromkeys(in_quotes(each.word) for each in repairs[0].words if each.shortcut))
        names = joined([*words[:3], f"{len(words) - 3} more"] if words[4:] else words) if words else "its bias model"
        before, after = (statistics.fmean(getattr(each, side) for each in kept) for side in ("ordinary", "repaired"))
        seeds = f", with {len(kept)} of {counted(len(repairs), 'seed')}" * (len(kept) < len(repairs))
        rows = counted(kept[0].rows, "test row") + " of fold 1" * bool(results.folds)
        return [
            f"{method} took {names} for a shortcut{seeds}. On the {rows} that go against it, "
            f"accuracy goes from {before:.1%} with ordinary training to {after:.1%}."
        ]
    return []


def _repairs(results: Results) -> dict[str, list[TrialRecord]]:
    """The selected trials that have a repair, by method. Under `data.folds`, they have the first fold's."""
    repairs: dict[str, list[TrialRecord]] = {}
    for trial in results.trials:
        if trial.selected and trial.repair:
            repairs.setdefault(trial.method, []).append(trial)
    return repairs


def _words(results: Results, method: str, repair: RepairRecord) -> Table:
    pairs = len(results.settings.data.text) > 1
    columns = [text_column("Word"), *[text_column("In")] * pairs, text_column("Points to")]
    columns += [
        figure_column(("Training", "rows")),
        figure_column(("Of that", "class (%)")),
        text_column("A shortcut?"),
    ]
    table = Table(of_first_fold(results, f"{method}: the words that predict the label"), columns)
    for word in sorted(repair.words, key=lambda word: not word.shortcut):
        status = f"{'yes' if word.shortcut else 'no'}: {_REASONS.get(word.reason, word.reason)}"
        figures = f"{word.rows:,}", f"{100 * word.share:.0f}"
        table.add_row(in_quotes(word.word), *[word.column] * pairs, word.label, *figures, status)
    return table


def _trade_off(results: Results, trials: list[TrialRecord]) -> Table:
    headings = ("Seed", "All rows", "Cost", "Budget", "Counter-examples")
    columns = [text_column("Method", False), *(figure_column(each, False) for each in headings), text_column("Result")]
    table = Table(of_first_fold(results, "The trade-off on validation rows: accuracy (%), ERM to repair"), columns)
    for trial in trials:
        assert trial.repair
        whole, counter, cells = trial.repair.validation, trial.repair.counter_examples.get("validation"), ["–"] * 4
        if whole:
            cost = f"{100 * (whole.ordinary - whole.repaired):.1f}" if whole.repaired < whole.ordinary else "none"
            cells[:3] = _move(whole), cost, f"{100 * trial.repair.budget:g}"
        if counter:
            cells[3] = f"{_move(counter)} (n={counter.rows:,})"
        table.add_row(trial.method, str(trial.seed), *cells, _VERDICTS[trial.repair.verdict])
    return table


def _move(change: Change) -> str:
    return f"{100 * change.ordinary:.1f} to {100 * change.repaired:.1f}"
