"""The scheduler alone: no Ray, no store and no model."""

from collections import Counter
from dataclasses import dataclass
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.execution.scheduler import LEFT_NOTHING, Ended, Scheduler
from orchestrator.stages.base import Stage


@dataclass(frozen=True, eq=False, kw_only=True)
class Node(Stage):
    kind = "node"
    size: int = 1

    def _repr_pretty_(self, printer, cycle):  # for Hypothesis, which would read class variables that this lacks
        printer.text(f"node({self.spec['name']}, parents={names(self.parents)}, size={self.size})")


def node(name, *parents, size=1):
    return Node(spec={"name": name}, parents=tuple(parent.id for parent in parents), size=size)


def names(stages):
    return [stage.spec["name"] for stage in stages]


class Bench:
    """Each trial is a list of phases. A phase's stages are known only once those of the one before are stored."""

    def __init__(self, trials, slots=2, retries=1, stored=()):
        self.trials, self.stored = trials, {stage.key for stage in stored}
        self.scheduler = Scheduler(self.missing, lambda stage: {"slots": stage.size}, {"slots": slots}, retries)

    def missing(self, trial):
        phases = ([stage for stage in phase if stage.key not in self.stored] for phase in self.trials[trial])
        return next(filter(None, phases), [])

    def add_all(self):
        for trial in self.trials:
            self.scheduler.add(trial)
        return self.scheduler

    def store(self, stage):
        self.stored.add(stage.key)
        self.scheduler.succeed(stage)


def test_a_stage_starts_while_an_unrelated_one_still_runs():
    slow, quick = node("slow"), node("quick")
    bench = Bench({"a": [[slow]], "b": [[quick, node("child", quick)]]})
    assert names(bench.add_all().start()) == ["slow", "quick"]
    bench.store(quick)
    assert names(bench.scheduler.start()) == ["child"]


def test_the_trial_with_the_highest_priority_goes_first():
    bench = Bench({"short": [[node("short")]], "long": [[node("long")]]}, slots=1)
    bench.scheduler.add("short", priority=1)
    bench.scheduler.add("long", priority=5)
    assert names(bench.scheduler.start()) == ["long"]


def test_a_lost_stage_starts_again_at_once_until_its_tries_run_out():
    lost, other = node("lost"), node("other")
    scheduler = Bench({"a": [[lost]], "b": [[other]]}).add_all()
    scheduler.start()
    assert scheduler.lose(lost)
    assert names(scheduler.start()) == ["lost"]
    assert not scheduler.lose(lost)


def test_a_preempted_stage_uses_up_no_try_and_needs_none():
    preempted = node("preempted")
    scheduler = Bench({"a": [[preempted]]}).add_all()
    for counted in (False, False, True, False):
        assert names(scheduler.start()) == ["preempted"]
        assert scheduler.lose(preempted, counted)
    scheduler.start()
    assert not scheduler.lose(preempted)


def test_a_shared_stage_outlives_the_failed_trial_that_first_asked_for_it():
    diverges, judge, healthy = node("diverges"), node("judge"), node("healthy")
    bench = Bench({"first": [[diverges, judge]], "second": [[healthy, judge]]})
    scheduler = bench.add_all()
    assert names(scheduler.start()) == ["diverges", "judge"]
    scheduler.fail(diverges, "NaN")
    assert scheduler.lose(judge)
    assert names(scheduler.start()) == ["judge", "healthy"]
    bench.store(judge)
    bench.store(healthy)
    assert scheduler.ended() == [Ended("first", "NaN"), Ended("second")]


def test_a_lost_stage_gets_no_new_tries_from_a_later_trial():
    fails, lost = node("fails"), node("lost")
    scheduler = Bench({"first": [[fails, lost]], "later": [[lost]]}).scheduler
    scheduler.add("first")
    scheduler.start()
    scheduler.fail(fails, "NaN")
    assert scheduler.lose(lost)
    scheduler.add("later")
    assert names(scheduler.start()) == ["lost"]
    assert not scheduler.lose(lost)


def test_a_stage_that_only_a_failed_trial_needs_is_dropped():
    fails = node("fails")
    scheduler = Bench({"a": [[fails, node("useless")]]}, slots=1).add_all()
    scheduler.start()
    scheduler.fail(fails, "NaN")
    assert (scheduler.start(), scheduler.ended(), scheduler.idle) == ([], [Ended("a", "NaN")], True)


def test_a_stage_that_is_gone_again_fails_its_trial_and_is_not_run_for_ever():
    scheduler = Bench({"a": [[stage := node("vanishes")]]}).add_all()
    scheduler.start()
    scheduler.succeed(stage)
    assert scheduler.ended() == [Ended("a", LEFT_NOTHING)]


@st.composite
def graphs(draw):
    """Stages with random parents, and trials that need some of them with all their ancestors, in two phases."""
    stages, ancestors = [], []
    for name in range(draw(st.integers(1, 12))):
        parents = draw(st.sets(st.integers(0, name - 1), max_size=3)) if name else set()
        stages.append(node(name, *(stages[each] for each in parents), size=draw(st.integers(1, 2))))
        ancestors.append({name}.union(*(ancestors[each] for each in parents)))
    some = st.sets(st.integers(0, len(stages) - 1), max_size=3)
    trials = {}
    for trial, phases in enumerate(draw(st.lists(st.tuples(some, some), min_size=1, max_size=6))):
        needed = (sorted(set().union(*(ancestors[each] for each in phase))) for phase in phases)
        trials[trial] = [[stages[each] for each in phase] for phase in needed]
    return stages, trials


@settings(max_examples=400)
@given(graphs(), st.integers(2, 5), st.integers(0, 2), st.integers(0, 2**32))
def test_on_random_graphs_with_random_failures(graph, slots, retries, seed):
    (stages, trials), random = graph, Random(seed)
    before = [stage for stage in stages if random.random() < 0.15]
    broken = {stage.key for stage in stages if stage not in before and random.random() < 0.15}
    losses = Counter({stage.key: random.choice([0, 0, 0, 1, 2, 3]) for stage in stages if stage not in before})
    doomed = broken | {key for key, count in losses.items() if count > retries}

    bench, unasked = Bench(trials, slots, retries, before), list(trials)
    scheduler, running, starts, lost, ended = bench.scheduler, [], Counter(), Counter(), {}
    while unasked or not scheduler.idle:
        if unasked and (not running or random.random() < 0.5):
            scheduler.add(unasked.pop(), random.random())
        for stage in scheduler.start():
            assert {parent.key for parent in stage.parents} <= bench.stored
            assert stage.key not in bench.stored
            assert stage not in running
            running.append(stage)
            starts[stage.key] += 1
        for trial, cause in scheduler.ended():
            assert trial not in ended
            ended[trial] = cause

        free = slots - sum(stage.size for stage in running)
        assert free >= 0
        waiting = [stage for trial in trials.keys() - ended.keys() - set(unasked) for stage in bench.missing(trial)]
        ready = [stage for stage in waiting if {parent.key for parent in stage.parents} <= bench.stored]
        assert [stage for stage in ready if stage not in running and stage.size <= free] == []  # no idle slot

        if running:
            stage = running.pop(random.randrange(len(running)))
            if lost[stage.key] < losses[stage.key]:
                lost[stage.key] += 1
                if not scheduler.lose(stage):
                    scheduler.fail(stage, stage.key)
            elif stage.key in broken:
                scheduler.fail(stage, stage.key)
            else:
                bench.store(stage)

    assert all(count <= 1 + min(lost[key], retries) for key, count in starts.items())
    for trial, phases in trials.items():
        below = {stage.key for phase in phases for stage in phase} & doomed
        assert ended[trial] in (below or {None})
