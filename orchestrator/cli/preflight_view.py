"""What `plan` prints about the data."""

from rich.console import Console
from rich.table import Table

from orchestrator.planning.plan import Plan
from orchestrator.results.checks import check_data, data_warnings
from orchestrator.results.records import Checks
from orchestrator.wording import counted, new_table, printable
from trainers.data.corpus import Corpus
from trainers.data.preflight import Place, find_repeats
from trainers.data.settings import SPLITS

_HEADINGS = [split.capitalize() for split in SPLITS]
_FOLDED_HEADINGS = ["Train, fold 1", "Validation, fold 1", "Test, all folds"]
_LEAK = "Leak: an earlier split has the text"
_FATES = {
    "read": "Read",
    "unlabelled": "Dropped: no label",
    "several_labels": "Dropped: several labels",
    "merged_votes": "Merged: further votes on a text",
    "tied_votes": "Dropped: votes tie",
    "repeats_test": "Dropped: validation repeats test",
    "moved": "Moved to take its place",
    "over_limit": "Dropped: data.limit",
    "kept": "Used",
}


def show_data(console: Console, plan: Plan) -> None:
    corpus, checks = plan.corpus, check_data(plan)
    repeats = find_repeats(plan.parts[0].corpus)  # a fold's three splits have every row once
    findings = {
        "Repeat a text of their split": (repeats.duplicates, "The same text twice counts twice"),
        _LEAK: (repeats.leaks, "Leaks"),
        "Have another label elsewhere": (repeats.conflicts, "One text has several labels, so some may be wrong"),
    }
    rows = new_table(["Rows"], ["Total"] if plan.folds else [*_HEADINGS, "Total"])
    counts = {title: [getattr(each, fate) for each in corpus.ledger.values()] for fate, title in _FATES.items()}
    counts = {title: each for title, each in counts.items() if any(each)}
    counts |= {title: list(found.counts.values()) for title, (found, _) in findings.items()}
    if plan.folds:
        counts[_LEAK] = [checks.leaks["test"]]
    for title, each in counts.items():
        cells = [sum(each)] if plan.folds else [*each, sum(each)]
        rows.add_row(title, *(f"{count:,}" for count in cells), end_section=title == _FATES["kept"])
    console.print(rows, "", *([_folds(plan), ""] if plan.folds else []), _groups(corpus, checks, bool(plan.folds)), "")

    warnings = data_warnings(plan, checks)
    for found, meaning in findings.values():
        if found.example:
            total = counted(sum(found.counts.values()), "row")
            warnings.append(f"{meaning}: {total}, such as {' and '.join(map(_named, found.example))}.")
    for warning in warnings:
        console.print(f"Warning: {printable(warning)}", style="yellow", soft_wrap=True)
    if warnings:
        console.print()


def _named(place: Place) -> str:
    return f"row {place[1]:,} ({place[0]})"


def _folds(plan: Plan) -> Table:
    table = new_table(["Fold"], _HEADINGS)
    for number, part in enumerate(plan.folds, start=1):
        table.add_row(str(number), *(f"{len(part.corpus.splits[split].rows):,}" for split in SPLITS))
    return table


def _groups(corpus: Corpus, checks: Checks, folded: bool) -> Table:
    shares = {"Truncated": checks.truncated}
    if any(share >= 0.0005 for share in checks.unknown_tokens.values()):
        shares["Unknown tokens"] = checks.unknown_tokens
    table = new_table(["Group"], [*(_FOLDED_HEADINGS if folded else _HEADINGS), *shares])
    sizes, least = [corpus.splits[split].truth.sizes for split in SPLITS], corpus.splits["test"].truth.min_size
    for i, name in enumerate(corpus.group_names):
        cells = [f"{each[i]:,}" if each[i] else "absent" for each in sizes]
        cells[1:] = [
            f"({cell})" if 0 < each[i] < least else cell for cell, each in zip(cells[1:], sizes[1:], strict=True)
        ]
        table.add_row(printable(name), *cells, *(f"{each[name]:.1%}" for each in shares.values()))
    for name, own in checks.ungrouped.items():
        cells = [f"({rows:,})" for rows in (own.train, own.validation, own.test)]
        table.add_row(printable(name), *cells, *(f"{each[name]:.1%}" for each in shares.values()))
    table.add_row("All rows", *(f"{len(corpus.splits[split].rows):,}" for split in SPLITS), style="bold")
    for name in corpus.ood:
        table.add_row(f"Out of distribution: {name}", "", "", f"{len(corpus.splits[name].rows):,}")
    if checks.ungrouped or any(((each > 0) & (each < least)).any() for each in sizes[1:]):
        table.caption = "(n): never the worst group"
    return table
