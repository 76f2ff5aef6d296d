"""Builds the results of a cross-validation from its folds. Each fold selects on its own validation rows."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from orchestrator.config.grid import Trial
from orchestrator.planning.plan import Plan
from orchestrator.results.assembly import assemble
from orchestrator.results.checks import check_data, data_warnings, leaks_of
from orchestrator.results.comparisons import Answers
from orchestrator.results.fold_comparisons import fold_comparisons
from orchestrator.results.found_groups import pooled_validation
from orchestrator.results.metric_records import Metrics
from orchestrator.results.outcome import Outcome, predictions_table
from orchestrator.results.records import Checks, FoldRecord, Folds, FoundGroups, Results, TrialRecord
from orchestrator.results.rows import write_parquet, write_rows
from orchestrator.results.split_metrics import split_metrics
from orchestrator.stats.scores import Predicted
from orchestrator.store.stages import digest
from orchestrator.wording import joined
from trainers.data.folds import take


class _Chosen(NamedTuple):
    """A trial that its fold selected."""

    outcome: Outcome
    record: TrialRecord


def pool_folds(
    plan: Plan, outcomes: list[Outcome], stages: dict[str, int], rows: dict[str, str], checks: Checks
) -> tuple[Results, list[Trial]]:
    """The results, and the trial behind each of their records. It writes the folds' rows and the pooled predictions.

    The records of `outcomes` come first. One for each entry and seed follows, if every fold selected a trial for it.
    """
    assert plan.folding
    folds, records, warnings = [], {}, defaultdict[str, list[int]](list)
    chosen: dict[tuple[str, int], list[_Chosen]] = defaultdict(list)
    found: list[FoundGroups] = []
    for number, part in enumerate(plan.folds, start=1):
        own, own_checks = [each for each in outcomes if each.trial.fold == number], check_data(part, checks)
        paths = write_rows(plan.root, plan.sweep.name, part.rows_key, part.corpus.splits)
        results = assemble(part, own, stages, paths, own_checks, compared=False)
        folds.append(
            FoldRecord(fold=number, groups=results.groups, rows=paths, selected=results.selected, checks=own_checks)
        )
        for outcome, record in zip(own, results.trials, strict=True):
            records[outcome.trial] = record.replace(selected=False, fold=number, selected_in_fold=record.selected)
            if record.selected and record.status == "finished":
                chosen[record.entry, record.seed].append(_Chosen(outcome, record))
        found += [each.replace(fold=number) for each in results.found_groups]
        of_the_data = data_warnings(part, own_checks)  # which the whole has in its own words
        for warning in (each for each in results.warnings if each not in of_the_data):
            warnings[warning].append(number)

    complete = [each for each in chosen.values() if len(each) == len(folds)]
    answers = {split: _answers(plan, complete, split) for split in plan.folding.tested_in}
    pooled = [_record(plan, each, answers) for each in complete]
    against = cache(partial(fold_comparisons, plan.sweep, plan.folding, answers))
    whole = assemble(plan, [], stages, rows, checks, compared=False)
    results = whole.replace(
        trials=[*(records[outcome.trial] for outcome in outcomes), *pooled],
        selected={record.entry: record.params for record in pooled},
        comparisons=against(whole.baseline),
        against_erm=against(whole.erm) if whole.erm else [],
        warnings=[
            *whole.warnings,
            *(f"{_folds(numbers).capitalize()}: {warning}" for warning, numbers in warnings.items()),
            *(_incomplete(each, len(folds)) for each in chosen.values() if len(each) < len(folds)),
        ],
        folds=Folds(count=len(folds), each=folds),
    )
    results = results.replace(found_groups=found) if found else results
    stand_ins = [Trial(each[0].outcome.trial.point, each[0].record.seed) for each in complete]
    return results, [*(outcome.trial for outcome in outcomes), *stand_ins]


def _answers(plan: Plan, complete: list[list[_Chosen]], split: str) -> Answers:
    assert plan.folding
    answers: dict[tuple[float, str], dict[int, Predicted]] = defaultdict(dict)
    for chosen in complete:
        point, seed = chosen[0].outcome.trial.point, chosen[0].record.seed
        fields = (plan.folding.pooled(split, list(each)) for each in zip(*_by_fold(plan, chosen, split), strict=True))
        answers[point.label_noise, point.label][seed] = Predicted(*fields)
    return answers


def _by_fold(plan: Plan, chosen: list[_Chosen], split: str) -> list[Predicted]:
    return [each.outcome.predicted(part, split) for part, each in zip(plan.folds, chosen, strict=True)]


def _record(plan: Plan, chosen: list[_Chosen], answers: dict[str, Answers]) -> TrialRecord:
    """One entry's record for one seed. What it says of training rows, such as an error set, is the first fold's."""
    assert plan.folding
    first, point = chosen[0].record, chosen[0].outcome.trial.point
    name = digest([plan.scoring_key, *(each.outcome.predictions["test"] for each in chosen)])
    metrics, paths, leaks = {"validation": _validation(plan, chosen)}, {}, leaks_of(plan)
    for split, tested_in in plan.folding.tested_in.items():
        predicted, rows = answers[split][point.label_noise, point.label][first.seed], plan.corpus.splits[split]
        metrics[split] = split_metrics(predicted, rows, leaks[split], detailed=True)
        paths[split] = f"predictions/{name}-{split}.parquet"
        table = predictions_table(predicted, rows, plan.corpus.classes).append_column("fold", pa.array(tested_in + 1))
        write_parquet(plan.root, f"{plan.sweep.name}/{paths[split]}", table)
    ((commonest, _),) = Counter(each.outcome.trial.point for each in chosen).most_common(1)
    if commonest.model:
        first = first.replace(model=next(each.record.model for each in chosen if each.outcome.trial.point is commonest))
    return first.replace(
        params=commonest.params,
        settings=commonest.settings(),
        training=None,
        checkpoint=None,
        fault=None,
        predictions=paths,
        metrics=metrics,
    )


def _validation(plan: Plan, chosen: list[_Chosen]) -> Metrics:
    """The figures of all the folds' validation predictions together. A row counts once for each fold that has it."""
    assert plan.folding
    rows = np.concatenate([fold.validation for fold in plan.folding.rows])
    predicted = Predicted(*map(np.concatenate, zip(*_by_fold(plan, chosen, "validation"), strict=True)))
    leaked = np.concatenate([leaks_of(part)["validation"] for part in plan.folds])
    split = take(plan.corpus.splits["test"], rows)
    truth = pooled_validation(plan, split.truth, chosen[0].record.label_noise)
    return split_metrics(predicted, replace(split, truth=truth), leaked)


def _incomplete(chosen: list[_Chosen], count: int) -> str:
    record, lacking = chosen[0].record, set(range(1, count + 1)) - {each.outcome.trial.fold for each in chosen}
    return f"{record.entry}, seed {record.seed}, is left out: it has no selected model in {_folds(sorted(lacking))}."


def _folds(numbers: list[int]) -> str:
    return f"fold{'s' * (len(numbers) > 1)} {joined(list(map(str, numbers)))}"
