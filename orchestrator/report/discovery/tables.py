"""The tables of a discovery."""

from orchestrator.report.discovery.answer import Discovery, interval, share
from orchestrator.report.table import Table, figure_column, text_column


def findings_table(discovery: Discovery) -> Table:
    figures = map(figure_column, ("n", "Right", "95% interval", "The rest"))
    table = Table("Findings, the most important first", [text_column("Slice"), *figures, text_column("Why")])
    for each in discovery["findings"]:
        own = (f"{each['n']:,}", share(each["accuracy"]), interval(each), share(each["rest_accuracy"]))
        table.add_row(each["name"], *own, each["reason"]["title"] if each["reason"] else "")
    return table


def classes_table(discovery: Discovery) -> Table:
    table = Table("Accuracy by class", [text_column("Class"), figure_column("n"), figure_column("Right")])
    for each in sorted((each for each in discovery["classes"] if each["n"]), key=lambda each: each["accuracy"]):
        table.add_row(each["name"] + " (weak)" * each["weak"], f"{each['n']:,}", share(each["accuracy"]))
    return table


def detectable_table(discovery: Discovery) -> Table:
    table = Table("What the search finds 4 times in 5", [text_column("A word in"), text_column("Is found")])
    for each in discovery["detectable"]:
        found = "less often, however bad" if each["accuracy"] is None else f"at {share(each['accuracy'])} right or less"
        table.add_row(f"{each['rows']:,} rows ({share(each['share'])})", found)
    return table
