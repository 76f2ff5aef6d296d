"""How many slices planted in real text are among the search's first five findings, beside the peers' counts."""

import argparse
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.discovery_peers import CACHE, TUNED, peer_overlaps
from benchmarks.planting import DEVELOPMENT, ENOUGH_OVERLAP, FINAL, KINDS, TOP, Case, Plan, jaccard, plans, plant
from detection.slices.search import find_slices

OURS = "discover"
BREAKDOWNS: tuple[Callable[[Plan], str], ...] = (
    lambda plan: plan.kind.capitalize(),
    lambda plan: f"{plan.rate:.0%} errors",
    lambda plan: f"{100 * plan.size[0]:.0f} to {plan.size[1]:.0%} of the rows",
    lambda plan: "Within a class" if plan.within_class else "Over all rows",
    lambda plan: "**All**",
)


class Outcome(NamedTuple):
    overlap: float  # the best among the first five findings
    others: int  # findings that lie mostly outside the slice
    seconds: float
    account: str


def search(case: Case) -> Outcome:
    plan, started = case.plan, time.process_time()
    findings = find_slices(case.table.fields(), case.table.labels, case.predictions, case.table.classes).findings
    seconds, overlaps = time.process_time() - started, [jaccard(case.planted, each.rows) for each in findings]
    lines = [
        f"{plan.number}. {plan.kind} ({plan.variant}), {case.data_set}, {case.planted.sum()} of {len(case.planted)} "
        f"rows, {plan.rate:.0%} errors, {seconds:.1f} s: {case.name:.200}"
    ]
    lines += [
        f"    overlap {overlap:.2f}, {len(each.rows)} rows, {case.planted[each.rows].mean():.0%} planted, "
        f"{1 - each.accuracy:.0%} errors: {each.name:.150}"
        for each, overlap in zip(findings[:TOP], overlaps, strict=False)
    ]
    others = sum(case.planted[each.rows].mean() < 0.5 for each in findings)
    return Outcome(max(overlaps[:TOP], default=0.0), int(others), seconds, "\n".join(lines))


def run_case(data: Path, methods: list[str], cache: Path, plan: Plan) -> tuple[Outcome | None, list[float]]:
    """Our outcome, and each method's best overlap."""
    case, peers = plant(data, plan), [name for name in methods if name in TUNED]
    overlaps = dict(zip(peers, peer_overlaps(case, [TUNED[name] for name in peers], cache), strict=True))
    if outcome := search(case) if OURS in methods else None:
        overlaps[OURS] = outcome.overlap
    return outcome, [overlaps[name] for name in methods]


def print_table(chosen: Sequence[Plan], overlaps: dict[str, Sequence[float]]) -> None:
    """`overlaps` has each method's best overlap in each case."""
    print(f"\n| Slices found | Cases | {' | '.join(overlaps)} |\n| --- |{' ---: |' * (len(overlaps) + 1)}")
    for breakdown in BREAKDOWNS:
        for name in dict.fromkeys(map(breakdown, chosen)):
            cases = [i for i, plan in enumerate(chosen) if breakdown(plan) == name]
            counts = [sum(each[i] >= ENOUGH_OVERLAP for i in cases) for each in overlaps.values()]
            print(f"| {name} | {len(cases)} | {' | '.join(f'{n} ({n / len(cases):.0%})' for n in counts)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--seed", type=int, default=DEVELOPMENT, help=f"the published figures are of {FINAL}")
    parser.add_argument("--methods", nargs="+", choices=[OURS, *TUNED], default=[OURS])
    parser.add_argument("--cache", type=Path, default=CACHE, help="where the peers' result for each case is kept")
    parser.add_argument("--kind", nargs="+", choices=list(KINDS))
    parser.add_argument("--rate", nargs="+", type=float)
    parser.add_argument("--case", nargs="+", type=int, help="the numbers of cases")
    parser.add_argument("--every", type=int, default=1, help="5 runs every fifth case")
    parser.add_argument("--show", choices=["none", "misses", "all"], default="misses", help="what was found in these")
    parser.add_argument("--processes", type=int, default=2)
    given = parser.parse_args()
    chosen = [
        plan
        for plan in plans(given.seed)
        if plan.kind in (given.kind or KINDS)
        and (not given.rate or plan.rate in given.rate)
        and (not given.case or plan.number in given.case)
    ][:: given.every]
    outcomes, overlaps = [], []
    with ProcessPoolExecutor(given.processes) as pool:
        for outcome, each in pool.map(partial(run_case, given.data, given.methods, given.cache), chosen):
            overlaps.append(each)
            if outcome:
                outcomes.append(outcome)
                if given.show == "all" or (given.show == "misses" and outcome.overlap < ENOUGH_OVERLAP):
                    print(outcome.account, flush=True)
    print_table(chosen, dict(zip(given.methods, zip(*overlaps, strict=True), strict=True)))
    if outcomes:
        seconds, others = sum(each.seconds for each in outcomes), sum(each.others > 0 for each in outcomes)
        print(f"\n`discover` took {seconds / len(chosen):.1f} CPU seconds a case.")
        print(f"In {others} of {len(chosen)} cases it also gave a finding that lies mostly outside the slice.")


if __name__ == "__main__":
    main()
