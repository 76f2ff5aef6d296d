"""The groups that a sweep found for itself: the rows that are scored by them, their records and their warnings."""

from dataclasses import replace

import numpy as np

from orchestrator.config.grid import GridPoint, Trial
from orchestrator.config.selection import FOUND_GROUPS
from orchestrator.planning.plan import Plan
from orchestrator.results.records import FoundGroups, FoundSizes
from orchestrator.stages.groups import read_grouping
from orchestrator.wording import joined
from trainers.data.split import Split
from trainers.methods.base import GroupSource, found_source
from trainers.metrics.truth import GroundTruth


def scored_split(plan: Plan, name: str, label_noise: float) -> Split:
    """A split with the groups that score it. Those of the validation rows are the ones that select."""
    split = plan.corpus.splits[name]
    return replace(split, truth=plan.graph.validation(label_noise)) if name == "validation" else split


def pooled_validation(plan: Plan, rows: GroundTruth, label_noise: float) -> GroundTruth:
    """`rows` are the folds' validation rows, end to end. Found groups of one name in several folds become one."""
    if not plan.sweep.settings.select.groups:
        return rows
    truths = [part.graph.validation(label_noise) for part in plan.folds]
    ids = {name: i for i, name in enumerate(dict.fromkeys(name for each in truths for name in each.group_names))}
    return replace(
        rows,
        groups=np.concatenate([np.array([ids[name] for name in each.group_names])[each.groups] for each in truths]),
        group_names=list(ids),
        train_sizes=np.zeros(len(ids), dtype=np.int64),
        min_size=max(each.min_size for each in truths),
        overlapping=None,
        slices=(),
    )


def found_groups(plan: Plan) -> list[FoundGroups]:
    """A record for each source and level of label noise whose groups are stored."""
    records = []
    for level, ordinary in plan.graph.ordinary.items():
        for source in ("discovered", "xrm"):
            methods = list(dict.fromkeys(point.label for point in _takers(plan, source, level)))
            selects = plan.sweep.settings.select.groups == source
            if not (methods or selects) or not plan.store.has(stage := plan.graph.finding(source, level)[-1].id):
                continue
            info, grouping = plan.store.info(stage), read_grouping(plan.store, stage)
            sizes = zip(grouping.names, *(grouping.sizes(split).tolist() for split in grouping.spans), strict=True)
            record = FoundGroups(
                source=source,
                label_noise=level,
                key=stage.key,
                model=plan.model_of(ordinary).settings.name,
                seed=ordinary.seed,
                train={} if plan.graph.searches_untouched(source, level) else ordinary.point.train.model_dump(),
                methods=methods,
                selects=selects,
                groups={name: FoundSizes(train=train, validation=held) for name, train, held in sizes},
                findings=info.get("findings", []),
                fallback=info["fallback"],
            )
            records.append(record)
    return records


def found_warnings(plan: Plan, records: list[FoundGroups]) -> list[str]:
    """Says where the classes had to stand in, and what the methods make of the groups that they were given."""
    warnings = []
    for record in records:
        where = f"At label noise {record.label_noise:g}, no" if plan.sweep.settings.data.label_noise[1:] else "No"
        if record.fallback:
            users = joined([*record.methods, *["selection"] * record.selects])
            warnings.append(
                f"{where} groups were found: {record.fallback}. "
                f"So {users} had the classes in place of {FOUND_GROUPS[record.source]}."
            )
        for point in _takers(plan, record.source, record.label_noise):
            if evidence := plan.graph.accepted_evidence(Trial(point, record.seed)):
                warnings += [f"{point.label}: {each}" for each in point.method.cautions(evidence)]
    return list(dict.fromkeys(warnings))


def _takers(plan: Plan, source: GroupSource, level: float) -> list[GridPoint]:
    return [point for point in plan.sweep.points if (found_source(point.method), point.label_noise) == (source, level)]
