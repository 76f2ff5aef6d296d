"""Each method's selected point against one other method's, on the test split and the out-of-distribution sets."""

from collections.abc import Callable, Mapping

from orchestrator.config.sweep import Sweep
from orchestrator.results.records import ComparisonRecord
from orchestrator.stats.comparison import HEADLINE, compare, compare_on, corrected
from orchestrator.stats.scores import Predicted
from trainers.data.split import Split

Answers = Mapping[tuple[float, str], Mapping[int, Predicted]]  # by level of label noise and method, and then by seed


def comparisons(
    sweep: Sweep, splits: Mapping[str, Split], answers: Callable[[str], Answers], other: str
) -> list[ComparisonRecord]:
    """Compares each method with `other`, at each level of label noise. `answers` takes the name of a split."""
    data, metric, records = sweep.settings.data, sweep.settings.select.metric, []
    for level in data.label_noise:
        rows = []
        for ood in (None, *data.ood):
            split = splits[ood or "test"]
            own = {method: seeds for (noise, method), seeds in answers(ood or "test").items() if noise == level}
            classes = {method: {seed: each.classes for seed, each in seeds.items()} for method, seeds in own.items()}
            rows += compare(classes, other, split.truth, ood, ood_groups=bool(ood and data.ood[ood].groups))
            if not ood and metric not in HEADLINE:
                rows += compare_on(metric, own, other, split.truth, split.label_names)
        records += [ComparisonRecord(**dict(row), label_noise=level) for row in corrected(rows)]
    return records
