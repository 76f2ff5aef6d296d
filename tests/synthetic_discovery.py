"""The content of a findings.json that no search made, for the tests of what shows it."""

from orchestrator.results.records import DiscoveryRecord


def example(text, word, label="SUPPORTS", prediction="REFUTES", column="claim"):
    spans = [[text.index(word), text.index(word) + len(word)]]
    texts = [{"column": column, "text": text, "spans": spans}, {"column": "evidence", "text": "Seen.", "spans": []}]
    place = {"row": 17, "number": 19, "split": None}
    return place | {"label": label, "prediction": prediction, "texts": texts, "value": None}


def reason(label="SUPPORTS", other="REFUTES"):
    classes = [{"label": label, "n": 40, "with": 0.04, "without": 0.58}, {"label": other, "n": 960, "with": 0.96}]
    classes[1]["without"] = 0.42
    link = {"source": "training", "note": None, "n_with": 1000, "n_without": 9000, "points_to": other}
    removed = {"n": 50, "flipped": 40, "rate": 0.8, "control": {"n": 50, "flipped": 3, "rate": 0.06}}
    return {
        "diagnosis": "shortcut",
        "title": "Looks like a shortcut",
        "summary": f"In training, 96% of the rows with the cue are {other}.",
        "advice": "Upweight these rows.",
        "link": link | {"classes": classes},
        "words": [{"word": "not", "n": 41, "accuracy": 0.02}, {"word": "only", "n": 19, "accuracy": 0.26}],
        "flips": {"removed": removed, "added": None, "summary": "Without the cue, 40 of 50 answers change."},
        "flips_note": None,
        "second_opinion": None,
    }


def finding(word="not", label="SUPPORTS", other="REFUTES", column="claim", **changes):
    """60 rows, of which 6 are right."""
    own, description = label or "SUPPORTS", f"with “{word}” in {column}"
    return {
        "name": f"{label or 'Rows'} {description}",
        "kind": "words",
        "label": label,
        "column": column,
        "words": [word],
        "n": 60,
        "accuracy": 0.1,
        "rest_accuracy": 0.9,
        "interval": [0.05, 0.2],
        "units": 55,
        "rule": {"words": [word], "description": description},
        "merged": [f"{own} with “is {word}” in {column}"],
        "predicted": {other: 54, own: 6},
        "examples": [example(f"Oslo is {word} in Peru.", word, own, each, column) for each in (other, other, own)],
        "reason": reason(own, other),
        "rows": list(range(60)),
    } | changes


def discovery(findings, **changes):
    """2,000 rows, of which 400 are wrong."""
    searched = {"rows": 2000, "units": 1500, "split": None, "left_out": 0, "run": None}
    columns = {"text": ["claim", "evidence"], "label": "label", "cluster": None}
    tried, skipped = [{"column": "source", "as": "categories"}], [{"column": "id", "why": "it looks like an id"}]
    classes = [("SUPPORTS", 1500, 0.9, False), ("REFUTES", 500, 0.5, True)]
    sizes = [(0.01, 20, None), (0.02, 40, 0.35), (0.05, 100, 0.55), (0.1, 200, 0.65)]
    return {
        "format": 1,
        "data": "data/week.csv",
        "searched": searched | {"description": "the 2,000 rows of data/week.csv"},
        "model": {"kind": "predictions", "name": "column 'guess'", "note": None},
        "accuracy": 0.8,
        "columns": columns | {"tried": tried, "skipped": skipped},
        "embed": None,
        "training": None,
        "classes": [dict(zip(("name", "n", "accuracy", "weak"), each, strict=True)) for each in classes],
        "false_discovery_rate": 0.05,
        "detectable": [dict(zip(("share", "rows", "accuracy"), each, strict=True)) for each in sizes],
        "findings": findings,
        "groups_file": None,
        "next": [{"why": "Train with these groups", "command": "robust-sweep run sweep.yaml"}],
        "warnings": [],
    } | changes


def with_discovery(results, findings, **changes):
    """A sweep's results as if its groups were the classes, and its ordinary training had been searched."""
    found = discovery(findings) | {"key": "0", "method": "erm", "seed": 0, "label_noise": 0} | changes
    return results.replace(classes=list(results.groups), discovery=DiscoveryRecord.from_json(found))
