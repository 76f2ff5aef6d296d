"""What the methods of a sweep are and what they did, for a reader who does not know their names."""

from orchestrator.report.certainty import deciding_metric, doubt
from orchestrator.report.contest import Contest, figure, ranked_methods
from orchestrator.report.table import Table, text_column
from orchestrator.results.records import MethodRecord, Results
from orchestrator.wording import capital
from trainers.methods import METHODS, YIELDING
from trainers.methods.base import Method
from trainers.methods.erm import ERM
from trainers.metrics.names import METRICS


def _built_in(given: MethodRecord) -> type[Method] | None:
    """The method's class, unless it is a plug-in. One that has taken a built-in name shows in its citation."""
    kind = METHODS.get(given.method)
    return None if kind and given.method in YIELDING and (given.citation or "") != kind.citation else kind


def summary(results: Results, label: str) -> str:
    """A lower-case phrase on what the method does. It is empty for a plug-in that has none."""
    given = results.methods[label]
    if (kind := _built_in(given)) is None:
        return given.summary or ""
    if {trial.settings.get("start") for trial in results.trials if trial.method == label} == {"untouched"}:
        return kind.summary.replace("an ordinary model's", "the given model's")
    return kind.summary


def named(results: Results, label: str) -> str:
    """The method's name in a sentence: "ordinary training (erm)", and for any other its key in the sweep file."""
    if results.is_untouched(label):
        return f"the given model ({label})"
    return f"{ERM.summary} ({label})" if results.methods[label].method == ERM.name else label


def introduced(results: Results, label: str, closing: str = "") -> str:
    """The name for a first mention, with what the method does. `closing` is a comma, where a sentence goes on."""
    kind, phrase = results.methods[label].method, summary(results, label)
    if kind == ERM.name or results.is_untouched(label):
        return named(results, label) + closing
    return (
        f"{label}, which {phrase}"
        if _built_in(results.methods[label])
        else f"{label}, a plug-in{f' ({phrase})' * bool(phrase)}"
    ) + closing


def methods_table(levels: dict[float, Results]) -> Table:
    """A line on each method: what it does, and what it did here at each level of label noise."""
    results = next(iter(levels.values()))
    other = results.incumbent or results.baseline
    headings = ("What it does", f"Against {named(results, other)}")
    table = Table("Methods, the best on validation first", [text_column("Method", False), *map(text_column, headings)])
    effects = {f"Label noise {level:g}: " * any(levels): _effects(part, other) for level, part in levels.items()}
    for label in dict.fromkeys([*ranked_methods(results), *results.methods]):
        lines = tuple(level + own.get(label, "No result.") for level, own in effects.items())
        table.add_row(label, _description(results, label), lines)
    return table


def _description(results: Results, label: str) -> str:
    given, phrase = results.methods[label], summary(results, label)
    if not phrase:
        phrase = f"a plug-in ({given.citation})" if given.citation else "a plug-in"
    return phrase if label.casefold() == given.method.casefold() else f"{given.method}: {phrase}"


def _effects(results: Results, other: str) -> dict[str, str]:
    ranked, metric, lines = ranked_methods(results), deciding_metric(results), {}
    title = METRICS[metric].title
    for place, (label, trials) in enumerate(ranked.items()):
        contest = Contest(results, trials, trials if label == other else ranked.get(other, trials))
        if not contest.seeds or contest.ours is contest.theirs:
            lines[label] = f"{capital(title)} is {Contest(results, trials, trials).means(figure(metric))[1]:.1%}."
            continue
        before, after = contest.means(figure(metric))
        points = f"{100 * abs(after - before):.1f}"
        move = (
            "Leaves {} at"
            if points == "0.0"
            else f"{'Raises' if after > before else 'Lowers'} {{}} by {points} points, to"
        )
        sure = " (not certain)" * bool(points != "0.0" and doubt(contest, metric, chosen=place == 0))
        second = "worst_group_accuracy" if metric == "accuracy" else "accuracy"
        also = f"{capital(METRICS[second].title)}: {100 * contest.difference(second).value:+.1f}."
        lines[label] = f"{move.format(title)} {after:.1%}{sure}. {also}"
    return lines
