"""What goes into MLflow, under names that it accepts."""

import csv
import io
import json
import math
import re
import statistics
from collections import Counter
from collections.abc import Iterable
from typing import Any

from orchestrator.config.grid import describe_params
from orchestrator.config.selection import Selection
from orchestrator.planning.plan import Plan
from orchestrator.report.publishing import sweep_text
from orchestrator.report.spreadsheet import inert
from orchestrator.report.tables import show_results
from orchestrator.results.outcome import Outcome
from orchestrator.results.records import Results
from orchestrator.stats.comparison import HEADLINE
from orchestrator.stats.selection import ranked_score
from orchestrator.store.stages import digest
from orchestrator.tracking.views import objective
from orchestrator.wording import plain_console
from trainers.data.settings import SPLITS
from trainers.metrics.names import METRICS
from trainers.models.pretrained import Pretrained

_SCALARS = (*METRICS, "train_weighted_accuracy", "threshold")
_TEST_COLUMNS = (
    "method",
    "baseline",
    "label_noise",
    "metric",
    "group",
    "seeds",
    "difference",
    "p_value",
    "p_holm",
    "reason",
)


def slugs(names: Iterable[str]) -> dict[str, str]:
    """Each name without the brackets, `=` and commas that MLflow refuses. Names that would then merge get a hash."""
    plain = {name: re.sub(r"[^\w-]+", "_", name).strip("_")[:100] for name in names}
    uses = Counter(slug.casefold() for slug in plain.values())
    return {
        name: slug if slug and uses[slug.casefold()] == 1 else f"{slug}.{digest(name)[:8]}"
        for name, slug in plain.items()
    }


def sweep_params(plan: Plan) -> dict[str, Any]:
    """What all of a sweep's runs share. These are part of their keys, so a later setting is here only if it is set."""
    settings = plan.sweep.settings
    threshold = settings.select.threshold
    later = {
        "select.threshold": threshold and describe_params(threshold.model_dump(exclude_none=True)),
        "select.groups": settings.select.groups,
        "data.positive": settings.data.positive,
        "data.folds": settings.data.folds,
    }
    first, *others = map(model_params, plan.models)
    return {
        **{name: value for name, value in first.items() if all(each.get(name) == value for each in others)},
        **{f"rows.{name}": len(split.rows) for name, split in plan.corpus.splits.items()},
        "select.checkpoint": settings.select.checkpoint,
        **{name: value for name, value in later.items() if value is not None},
    }


def model_params(model: Pretrained) -> dict[str, Any]:
    given = {f"model.{key}": value for key, value in model.settings.keyed().items() if value is not None}
    return given | {"model.revision": model.fingerprint}


def trial_metrics(outcome: Outcome, training: dict[str, Any], select: Selection) -> list[tuple[str, float, float, int]]:
    """A trial's metrics as names, values, times and steps.

    The objective is first: the UI's Compare page plots the one that was logged first.
    """
    test, metric = outcome.metrics["test"], select.metric
    slug = slugs([*test.groups, *test.absent_groups])
    final: dict[str, float] = {f"training_rows/{flag}": counts.n for flag, counts in outcome.detection.items()}
    for flag, counts in outcome.detection.items():
        final |= {f"training_rows/{flag}_by_group/{slug[group]}": count for group, count in counts.groups.items()}
    figures = outcome.detector.figures() if outcome.detector else {}
    final |= {f"detector/{name}": value for name, value in figures.items() if isinstance(value, float)}
    if repair := outcome.repair:
        final |= {"repair/kept": float(repair.verdict == "repaired"), "repair/explained": repair.explained}
        final |= {"repair/cost": change.ordinary - change.repaired} if (change := repair.validation) else {}
    for name in outcome.metrics.keys() - set(SPLITS):
        final[f"test_ood/{name}"] = outcome.metrics[name].accuracy
        final[f"test_ood_worst_group/{name}"] = outcome.metrics[name].worst_group_accuracy
    if not math.isnan(score := ranked_score(outcome.metrics["validation"].to_json(), select)):
        final["validation/selection_score"] = score
    for split, metrics in ((split, outcome.metrics[split]) for split in ("validation", "test")):
        scalars = {name: getattr(metrics, name, None) for name in _SCALARS}
        final |= {f"{split}/{name}": value for name, value in scalars.items() if value is not None}
        own = slugs([*metrics.groups, *metrics.absent_groups])  # validation rows may have found groups
        final |= {f"{split}_by_group/{own[group]}": each.accuracy for group, each in metrics.groups.items()}
    names = sorted(final, key=lambda name: name != objective(metric))
    records = [(name, final[name], training["finished"], 0) for name in names]

    history = dict(zip(training["checkpoints"], outcome.history, strict=True))
    curves = dict.fromkeys([*HEADLINE, metric])
    for point in training["curve"]:
        values = {name: point[name] for name in ("loss", "lr") if name in point}
        if point["step"] in history:
            values |= {
                f"validation_{name}": history[point["step"]][name]
                for name in curves
                if history[point["step"]].get(name) is not None
            }
        records += [(f"training/{name}", value, point["time"], point["step"]) for name, value in values.items()]
    return records


def sweep_metrics(results: Results) -> dict[str, float]:
    """Each method's test means over seeds. P-values go in an artifact, since a later run cannot withdraw a metric."""
    metrics = {}
    for entry in results.selected:
        trials = [t for t in results.trials if t.entry == entry and t.selected and t.metrics]
        for name in METRICS:  # all, or another select.metric would leave one of an earlier choice behind
            if not math.isnan(mean := statistics.fmean(t.test.score(name) for t in trials)):
                metrics[f"{entry.replace('=', '_')}/test_{name}"] = mean
    return metrics


def sweep_artifacts(results: Results) -> dict[str, str]:
    tables, tests = io.StringIO(), io.StringIO()
    show_results(plain_console(tables), results)
    writer = csv.writer(tests, lineterminator="\n")
    writer.writerow([*_TEST_COLUMNS, "interval_low", "interval_high"])
    writer.writerows(
        [*(inert(getattr(row, name)) for name in _TEST_COLUMNS), *row.interval] for row in results.comparisons
    )
    named = [list(results.groups), *(list(found.groups) for found in results.found_groups if found.selects)]
    return {
        "tables.txt": tables.getvalue(),
        "significance.csv": tests.getvalue(),
        "sweep.yaml": sweep_text(results),
        "results.json": json.dumps(results.to_json(), indent=1),
        "versions.json": json.dumps(results.versions, indent=1),
        "group_names.json": json.dumps({slug: name for own in named for name, slug in slugs(own).items()}, indent=1),
    }
