"""What every kind of stage declares, and the register of kinds.

A change to a spec hides users' stored stages from them. Raise a kind's version only when its result changes.
"""

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar

from orchestrator.store.stages import StageId, Store

if TYPE_CHECKING:
    from orchestrator.stages.context import Context
    from orchestrator.stages.inputs import TrialInputs
    from trainers.models.pretrained import Pretrained

S = TypeVar("S", bound="Stage")

# The steps that `Plan.stages` has even where they have no stage, in the order in which it lists them.
ALWAYS_LISTED = ("prepare", "identify", "infer", "distances", "detect", "refit", "final")

_STEPS: dict[str, type["Stage"]] = {}


class Resource(Enum):
    """What a stage runs on."""

    DRIVER = auto()  # a thread of the command's own process
    FAN_OUT = auto()  # the same, with `Context.map` spread over the cluster's CPUs
    CPU = auto()  # one CPU of any node
    WORKER = auto()  # one worker's CPUs and GPUs
    TRAINER = auto()  # all the workers of one training


class Cost(NamedTuple):
    """A stage's rough cost, in units that need no model to be loaded."""

    rows: float = 0.0  # trained on, with inference counted at its lower cost
    disk_bytes: float = 0.0  # apart from weights and embeddings
    weights: int = 0  # stored copies of the model
    embeddings: int = 0  # stored rows of them
    encoded: int = 0  # rows that go through the frozen layers, and whose states are stored


class Pending(NamedTuple):
    """Stands for stages whose keys are known only once the earlier ones are stored."""

    cost: Cost = Cost()  # of each
    stages: int = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Stage:
    """A unit of work whose result the store keeps. A subclass that sets `step` can be named by a method."""

    step: ClassVar[str]  # its name in `Method.stage_names` and in a plan
    kind: ClassVar[str]  # its folder in the store, which steps that compute the same thing share
    title: ClassVar[str]  # for users
    resource: ClassVar[Resource]
    removable: ClassVar[tuple[str, ...]] = ()  # how the names begin of files that `clean` may remove
    is_cache: ClassVar[bool] = False  # it is computed only for a child that is, and `clean` may remove it whole
    error_prefix: ClassVar[str] = ""  # goes before the cause when it fails a trial

    spec: dict[str, Any]  # JSON: everything that decides the result, including the parents' keys
    parents: tuple[StageId, ...] = ()  # the stages that it reads. This list is no part of the key.
    cost: Cost = field(default_factory=Cost)
    pretrained: "Pretrained | None" = None  # its own, in a sweep of several models: see `Context.of`

    def __init_subclass__(cls) -> None:
        if "step" in vars(cls):
            _STEPS[cls.step] = cls

    @classmethod
    def plan(cls, inputs: "TrialInputs", earlier: "Lineage") -> Sequence["Stage"] | Pending:
        """This step's stages in one trial, given those of the steps before it."""
        raise NotImplementedError

    def run(self, context: "Context") -> None:
        """Writes the stage's files to `context.store`, and ends with `finish`."""
        raise NotImplementedError

    @cached_property
    def id(self) -> StageId:
        return StageId(self.kind, self.spec, self.removable)

    @property
    def key(self) -> str:
        return self.id.key

    @property
    def job(self) -> str:
        """Names the work of computing it, which the scheduler does once."""
        return self.key

    def is_stored(self, store: Store) -> bool:
        return store.has(self.id)

    def restoring(self, store: Store) -> list["Stage"]:
        """The stored parents that must run again first, because it reads files that they have lost."""
        return []

    @classmethod
    def kept_with(cls, stage: StageId, store: Store) -> list[str]:
        """The keys of the stages whose removable files `clean` keeps while a sweep selects this one."""
        return [stage.key]


@dataclass(frozen=True)
class Lineage:
    """The stages of one trial as far as they are known, parents first."""

    stages: tuple[Stage, ...] = ()
    pending: tuple[str, Pending] | None = None  # the step at which it stops for now
    # The stages that find its groups, or those of selection. They are shared, and no step of its method sees them.
    before: tuple[Stage, ...] = ()
    foreseen: tuple[Stage, ...] = ()  # until those are stored: stages like the ones that will follow, for estimates

    @property
    def known(self) -> tuple[Stage, ...]:
        return *self.before, *self.stages

    def all(self, kind: type[S]) -> list[S]:
        return [stage for stage in self.stages if isinstance(stage, kind)]

    def first(self, kind: type[S]) -> S | None:
        return next(iter(self.all(kind)), None)

    def missing(self, store: Store) -> list[Stage]:
        """What must be computed, parents first."""
        jobs: dict[str, Stage] = {}
        for stage in self.known:
            for each in () if stage.is_stored(store) else (*stage.restoring(store), stage):
                jobs.setdefault(each.job, each)
        read = {parent.key for stage in jobs.values() for parent in stage.parents}
        return [stage for stage in jobs.values() if not stage.is_cache or stage.key in read]


def stage_types() -> dict[str, type[Stage]]:
    """Every type of stage, by its step."""
    _import_this_package()
    return _STEPS


def stage_kinds() -> dict[str, type[Stage]]:
    """A type of stage for each folder of the store."""
    return {each.kind: each for each in stage_types().values()}


class Found(NamedTuple):
    type: type[Stage]
    id: StageId


def find_stage(store: Store, key: str, kind: str | None = None) -> Found | None:
    """The stage with this key, if the store has its manifest."""
    for each in stage_kinds().values():
        if kind in (None, each.kind) and (found := store.find(each.kind, key)):
            return Found(each, StageId(found.kind, found.spec, each.removable))
    return None


@cache
def _import_this_package() -> None:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
