"""Results of a sweep that never ran: synthetic logits, scored and compared by the real code."""

from functools import cache

import numpy as np

from orchestrator.config.selection import Selection
from orchestrator.results.records import ReferenceRecord, Results
from orchestrator.stats.comparison import HEADLINE, compare, compare_on, corrected
from orchestrator.stats.scores import all_scores, predicted_from, threshold_for
from trainers.metrics.truth import GroundTruth, Slicing


def truth_of(classes, values, rows):
    """Every class has `rows` rows with each value of the column `target`."""
    groups = np.repeat(np.arange(len(classes) * len(values)), rows)
    labels, ids = np.divmod(groups, len(values))
    names = [f"{label}, target={value}" for label in classes for value in values]
    slices = (Slicing("target", list(values), ids),)
    return GroundTruth(labels, groups, names, np.bincount(groups), slices=slices, positive=1)


def logits_of(truth, bias, seed, split):
    """A model that leans to class 1 on the first value of `target`, by `bias`."""
    rng, classes = np.random.default_rng([seed, len(split)]), truth.labels.max() + 1
    logits = 2 * np.eye(classes)[truth.labels] + rng.normal(size=(len(truth.labels), classes))
    logits[:, 1] += bias * (truth.slices[0].ids == 0)
    return logits


def synthetic_results(
    biases, classes=("ok", "toxic"), values=("a", "b"), rows=200, *, select=(), points=(), levels=(0,), ood=(), seeds=3
):
    """`biases` has each method's bias. The first of its `points` is selected; each later one has more bias."""
    truth, rule, baseline = truth_of(classes, values, rows), Selection(**dict(select)), next(iter(biases))
    points = {method: [{}] for method in biases} | dict(points)

    @cache
    def answers(bias, seed, split):
        threshold = threshold_for(logits_of(truth, bias, seed, "validation"), truth, rule)
        return predicted_from(logits_of(truth, bias, seed, split), threshold), threshold

    @cache
    def scores(bias, seed, split, detailed):
        predicted, threshold = answers(bias, seed, split)
        return all_scores(predicted, truth, list(classes), detailed) | {"threshold": threshold and threshold.value}

    def trial(method, i, level, seed):
        bias, entry = biases[method] + i / 4, f"{method} {level}"
        metrics = {name: scores(bias, seed, name, not i and name != "validation") for name in ("validation", "test")}
        return (
            {"method": method, "params": points[method][i], "seed": seed, "label_noise": level, "entry": entry}
            | {"status": "finished", "selected": not i, "pruned": False, "settings": {}, "predictions": {}}
            | dict.fromkeys(["error", "training", "checkpoint", "mlflow_run_id"])
            | {"stages": dict.fromkeys(["embeddings", "distances", "detect"]), "detection": {}}
            | {"metrics": metrics | dict.fromkeys(ood, metrics["test"])}
        )

    tests = {m: {seed: answers(bias, seed, "test")[0] for seed in range(seeds)} for m, bias in biases.items()}
    found = compare(
        {m: {seed: each.classes for seed, each in own.items()} for m, own in tests.items()}, baseline, truth
    )
    found += [] if rule.metric in HEADLINE else compare_on(rule.metric, tests, baseline, truth, list(classes))
    data = {"text": ["text"], "label": "label", "normalize": "none", "binarize": [], "groups": {"min_size": 1}}
    data |= {"label_noise": list(levels), "ood": {name: {"groups": {"columns": ["target"]}} for name in ood}}
    model = {"name": "m", "head": "stock", "max_length": 8}
    methods = {
        method: {"method": method, "citation": "", "group_labels": "selection only", "grid_points": len(own)}
        for method, own in points.items()
    }
    places = [(m, i, level, s) for m in biases for i in range(len(points[m])) for level in levels for s in range(seeds)]
    return Results.from_json(
        {"format": 1, "name": "study", "versions": {}, "model_revision": "0", "mlflow_run_id": None, "warnings": []}
        | {"sweep": {"data": data, "model": model, "select": dict(select), "seeds": list(range(seeds))}}
        | {"classes": list(classes), "positive": classes[1], "records": {}, "rows": {}, "methods": methods}
        | {"groups": {name: dict.fromkeys(["train", "validation", "test"], rows) for name in truth.group_names}}
        | {"ood": dict.fromkeys(ood, len(truth.labels)), "stages": {"computed": 0, "reused": 0, "trainings": 0}}
        | {"trials": [trial(*place) for place in places], "baseline": baseline, "selected": {}}
        | {"comparisons": [dict(row, label_noise=level) for row in corrected(found) for level in levels]}
    )


def with_reference(results, gaps=()):
    """The results with a reference, which has the figures of their last selected trial."""
    metrics = [trial for trial in results.trials if trial.selected][-1].metrics
    record = {"c": [1], "rows": [120], "metrics": metrics, "gaps": list(gaps)}
    levels = results.settings.data.label_noise
    return results.replace(reference=[ReferenceRecord(label_noise=level, **record) for level in levels])
