"""Checks all that a sweep will need, here and on each node, without computing a stage."""

import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue

from orchestrator.cluster.address import cluster_address
from orchestrator.cluster.checks import Check
from orchestrator.cluster.connection import connect
from orchestrator.cluster.log import LOG_NAME
from orchestrator.cluster.node_facts import Token
from orchestrator.cluster.ray_private import forbid_start_on_demand
from orchestrator.config.sweep import Sweep
from orchestrator.planning.estimate import footprint
from orchestrator.planning.plan import plan_sweep
from orchestrator.planning.resources import Node, allocate, allocation_warnings, this_machine
from orchestrator.store.root import Root, first_existing
from orchestrator.store.stages import STORE
from orchestrator.tracking.access import tracking_check
from orchestrator.wording import counted, size
from trainers.data.download import cache_folder
from trainers.errors import InputError, TrainingError, first_line

LEAST_DISK_BYTES = 10**9
_LONGER = "If it is only slow, raise --timeout."


@dataclass(frozen=True)
class _Step:
    """What the thread of a part is about to do, and the remedy if that never ends."""

    name: str
    remedy: str
    seconds: float


class Doctor:
    """`on_check` hears of each check as it ends, and `doing` of a wait for a node. Each check gets `seconds`."""

    def __init__(
        self,
        sweep: Sweep | None,
        out: str,
        address: str | None,
        seconds: float,
        on_check: Callable[[Check], None],
        doing: Callable[[str], None],
    ) -> None:
        self._sweep, self._out, self._address, self._seconds = sweep, out, address, seconds
        self._on_check, self._doing = on_check, doing
        self._resources = sweep.settings.resources if sweep else None
        self._root: Root | None = None
        self._token: Token | None = None
        self._trials, self._footprint = sweep.trial_count if sweep else 1, 1.0
        self._scratch = f".doctor-{uuid.uuid4().hex}"
        self._tidy: Callable[[], None] = lambda: None
        self.log = cache_folder() / f"doctor-{LOG_NAME}"
        self.stuck = False  # whether a thread is still in a call, which may keep Python from exiting

    def examine(self) -> None:
        try:
            for part in (self._store, self._tracking, self._inputs, self._cluster):
                self._within_limits(part())
        finally:
            self._within_limits(self._tidying())

    def _within_limits(self, part: Iterator[Check | _Step]) -> None:
        """Runs it in a thread, since a call into a dead mount, a GPU's driver or Ray cannot be interrupted."""
        news: SimpleQueue[Check | _Step | Exception | None] = SimpleQueue()

        def work() -> None:
            try:
                for item in part:
                    news.put(item)
            except Exception as error:
                news.put(error)
            news.put(None)

        threading.Thread(target=work, daemon=True).start()
        step = self._step("Start", "Check this machine's load.")
        try:
            while item := news.get(timeout=step.seconds):
                if isinstance(item, _Step):
                    step = item
                elif isinstance(item, Check):
                    self._on_check(item)
                elif isinstance(item, OSError):
                    self._on_check(Check(step.name, "failed", f"{first_line(item).rstrip('.')}. {step.remedy}"))
                elif isinstance(item, InputError | TrainingError):
                    self._on_check(Check(step.name, "failed", str(item)))
                else:  # such as a library that does not import
                    self._on_check(
                        Check(step.name, "failed", f"{type(item).__name__}: {first_line(item)}. {step.remedy}")
                    )
        except Empty:
            self.stuck = True
            text = f"no answer within {step.seconds:g} seconds. {step.remedy} {_LONGER}"
            self._on_check(Check(step.name, "failed", text))

    def _step(self, name: str, remedy: str, limits: float = 1) -> _Step:
        return _Step(name, remedy, limits * self._seconds)

    def _store(self) -> Iterator[Check | _Step]:
        yield self._step("Store", "Check that --out is right, reachable and yours to write to.")
        root = Root.at(self._out)
        root.check_writable(STORE)
        existing = first_existing(root.local)
        if not existing.is_dir():
            raise InputError(f"{existing} is not a folder. Give another --out.")

        def tidy() -> None:
            root.remove(self._scratch)
            for folder in () if root.remote else (root.local, *root.local.parents):
                if folder == existing:
                    break
                folder.rmdir()

        self._tidy = tidy
        token = Token.written(root, self._scratch)
        if problem := token.problem():
            raise InputError(f"{problem}. Give another --out.")
        root.write(spare := f"{self._scratch}/spare", b"")
        root.remove(spare)
        self._root, self._token, place = root, token, root.shown("").rstrip("/")
        if root.remote:
            yield Check("Store", "ok", f"{place} can be written, read, listed and cleaned")
        elif (free := shutil.disk_usage(existing).free) < LEAST_DISK_BYTES:
            advice = "Free some, as with `robust-sweep clean`, or give another --out."
            yield Check("Store", "warning", f"the disk of {place} has only {size(free)} free. {advice}")
        else:
            yield Check("Store", "ok", f"{place} can be written and read, and has {size(free)} free")

    def _tidying(self) -> Iterator[Check | _Step]:
        if self._root or not self.stuck:
            yield self._step("Store", f"Delete {self._scratch} in --out yourself.")
            with suppress(OSError):
                self._tidy()

    def _tracking(self) -> Iterator[Check | _Step]:
        yield self._step("MLflow", "Check the server at MLFLOW_TRACKING_URI, and the network.")
        settings = self._sweep.settings if self._sweep else None
        yield tracking_check(self._root, (settings.experiment or settings.name) if settings else None)

    def _inputs(self) -> Iterator[Check | _Step]:
        if self._sweep and not self._root:
            yield Check("Sweep", "skipped", "it needs the store")
        elif self._sweep:
            yield self._step("Sweep", "First run `robust-sweep plan`, which downloads without a limit.", 5)
            plan = plan_sweep(self._sweep, self._out)
            models = counted(len(plan.model_sizes), "model")
            self._trials, self._footprint = plan.trials, footprint(plan)
            yield Check("Sweep", "ok", f"its data and {models} load, for {counted(plan.trials, 'trial')}")

    def _cluster(self) -> Iterator[Check | _Step]:
        yield self._step("GPU", "Check that `nvidia-smi` answers, and that `import torch` does.")
        machine = this_machine()
        yield self._step("Ray", f"Check --address, and see {self.log}.")
        address = cluster_address(self._address)
        self.log.unlink(missing_ok=True)
        with connect(address, machine, False, self.log):
            from orchestrator.cluster.survey import capacity, members

            forbid_start_on_demand()  # this thread may outlive the connection
            nodes, present = capacity() if address else [machine], [each.has for each in members()]
            more = f". Up to {counted(len(nodes) - len(present), 'more node')} can start" * (len(nodes) > len(present))
            yield Check(
                "Ray", "ok", f"{f'joined {address}' if address else 'started here'}: {_hardware(present)}{more}"
            )
            yield from self._room(nodes, waits=len(nodes) > len(present))
            yield from self._nodes(address is not None)
            yield self._step("Ray", f"It did not shut down. See {self.log}.")

    def _room(self, nodes: list[Node], waits: bool) -> Iterator[Check | _Step]:
        """Whether a training fits. If no node for one is there yet, one is started, as it would be for a run."""
        from orchestrator.cluster.waiting import wait_for_node

        if not (resources := self._resources):
            return
        try:
            allocation = allocate(resources, nodes, self._trials, self._footprint)
            if waits:
                yield _Step("Resources", "See `ray status`.", 60 * resources.wait_minutes + self._seconds)
                wait_for_node(allocation, resources.wait_minutes, self._doing)
        except (InputError, TrainingError) as error:
            yield Check("Resources", "failed", str(error))
            return
        each = counted(allocation.cpus, "CPU") + f" and {allocation.gpus:g} GPU" * bool(allocation.gpus)
        at_once = f"{counted(allocation.concurrent, 'training')} at a time"
        yield Check("Resources", "ok", f"{at_once}, each on {counted(allocation.workers, 'worker')} with {each}")
        for warning in allocation_warnings(resources, []):  # each node's GPUs have a check of their own
            yield Check("Resources", "warning", warning)

    def _nodes(self, joined: bool) -> Iterator[Check | _Step]:
        from orchestrator.cluster.all_reduce import all_reduce_check
        from orchestrator.cluster.survey import basic_checks, gpu_checks, gpus_are_idle, members

        resources, seconds, nodes = self._resources, self._seconds, members()
        wants_gpus = not resources or resources.gpus_per_worker != 0
        # These have limits of their own, so that they can name the node.
        yield self._step("Nodes", "See `ray status`.", 2)
        yield from (basic := basic_checks(nodes, self._token if joined else None, resources, seconds))
        unfit = {
            name for check in basic if (check.name, check.status) == ("Versions", "failed") for name in check.nodes
        }
        nodes = [node for node in nodes if node.name not in unfit]

        yield self._step("GPU", "See `ray status`.", 2)
        gpus = gpu_checks(nodes, seconds)
        yield from (check if wants_gpus else _not_needed(check, "no GPU") for check in gpus)

        yield self._step("All-reduce", "See `ray status`.", 3)
        unfit = {name for check in gpus if check.status == "failed" for name in check.nodes}
        with_gpus = [node for node in nodes if node.has.gpus and wants_gpus and node.name not in unfit]
        on_gpus = sum(node.has.gpus for node in with_gpus) > 1
        if on_gpus and not gpus_are_idle():
            yield Check("All-reduce", "skipped", "NCCL is not tried while GPUs are in use")
            on_gpus = False
        if among := with_gpus if on_gpus else [node for node in nodes if node.has.cpus]:
            check = all_reduce_check(among, on_gpus, seconds)
            yield _not_needed(check, "one worker a training") if resources and resources.workers == 1 else check
        else:
            yield Check("All-reduce", "skipped", "no node that is there can train")


def _not_needed(check: Check, asked: str) -> Check:
    if check.status != "failed":
        return check
    return replace(check, status="warning", text=f"{check.text} This sweep can run, as it asks for {asked}.")


def _hardware(nodes: list[Node]) -> str:
    cpus, gpus = sum(node.cpus for node in nodes), sum(node.gpus for node in nodes)
    return f"{counted(len(nodes), 'node')} with {counted(cpus, 'CPU')} and {counted(gpus, 'GPU')}"
