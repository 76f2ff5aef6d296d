"""A checked sweep: its settings and its trials."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from orchestrator.grid import GridPoint, Trial, expand_grid
from orchestrator.validation import validated
from trainers.data.settings import DataSettings
from trainers.errors import InputError, nearest
from trainers.methods import DEFAULT_BASELINE
from trainers.methods.base import Method
from trainers.plugins import available_methods
from trainers.pretrained import ModelSettings
from trainers.settings import Auto, Names, SettingError, Settings, as_list

# A sweep's name is a folder in ROOT, beside these.
RESERVED_NAMES = ("store", "mlflow")


class Selection(Settings):
    metric: Literal["worst_group_accuracy", "worst_class_accuracy", "accuracy"] = "worst_group_accuracy"
    checkpoint: Literal["last", "best"] = "last"
    min_accuracy: float = Field(default=0.0, ge=0, le=1)  # a floor on average validation accuracy


class SearchSettings(Settings):
    prune: bool = False


class Resources(Settings):
    workers: PositiveInt = 1
    gpus_per_worker: Annotated[Annotated[float, Field(ge=0)] | None, Auto] = None
    cpus_per_worker: Annotated[PositiveInt | None, Auto] = None
    accumulation_steps: PositiveInt = 1  # the parts in which a worker computes its share of a batch
    checkpoint_minutes: float = Field(default=5.0, gt=0)
    retries: int = Field(default=3, ge=0, le=100)  # of a training that loses a worker or a node

    @model_validator(mode="after")
    def _whole_gpus(self) -> Self:
        gpus = self.gpus_per_worker
        if gpus and not gpus.is_integer() and (self.workers > 1 or not 0.01 <= gpus < 1):
            raise SettingError("gpus_per_worker", "may be a fraction only from 0.01 to 1, and with one worker.")
        return self


class SweepSettings(Settings):
    name: str
    data: DataSettings
    model: ModelSettings
    train: dict[str, Any] = Field(default_factory=dict)
    identify: dict[str, Any] = Field(default_factory=dict)
    seeds: Annotated[list[Annotated[int, Field(ge=0, lt=2**32)]], BeforeValidator(as_list)] = Field(
        default=[0], min_length=1
    )
    plugins: Names = Field(default_factory=list)
    methods: dict[str, dict[str, Any] | None] = Field(min_length=1)
    select: Selection = Selection()
    search: SearchSettings = SearchSettings()
    baseline: str | None = None
    resources: Resources = Resources()

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"\w([\w .()+-]{0,98}[\w)])?", name) or name.split(".")[0].lower() in RESERVED_NAMES:
            raise ValueError(
                f"{name!r} cannot name the results folder. Use up to 100 letters, digits, spaces and . _ - + ( ), "
                f"and not {' or '.join(RESERVED_NAMES)}."
            )
        return name

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice, which would count one run as two.")
        return seeds


@dataclass(frozen=True)
class Sweep:
    settings: SweepSettings
    points: list[GridPoint]
    baseline: str

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def trials(self) -> list[Trial]:
        return [Trial(point, seed) for point in self.points for seed in self.settings.seeds]

    def protocol(self) -> dict[str, dict[str, Any]]:
        """What each method was given, which a fair table must say."""
        points = Counter(point.label for point in self.points)
        return {
            label: {
                "method": method.name,
                "citation": method.citation,
                "group_labels": self._group_labels(method),
                "grid_points": points[label] // len(self.settings.data.label_noise),
            }
            for label, method in {point.label: point.method for point in self.points}.items()
        }

    def _group_labels(self, method: Method) -> str:
        if "groups" in method.needs:
            return "training"
        if "validation_groups" in method.needs:
            return "fitting on validation"
        by_group = self.settings.select.metric == "worst_group_accuracy" and self.settings.data.has_attributes
        return "selection only" if by_group else "nowhere"

    def resolved(self) -> dict[str, Any]:
        """A sweep file that gives the same trials from any folder."""
        return self.settings.model_dump(exclude_none=True) | {"baseline": self.baseline}


def build_sweep(document: dict[str, Any]) -> Sweep:
    settings = validated(SweepSettings, document)
    available, noise = available_methods(settings.plugins), settings.data.label_noise
    points = expand_grid(settings.methods, available, settings.train, settings.identify, noise, len(settings.seeds))
    _check_needs(points, settings.data)
    if settings.search.prune and (len(settings.seeds) == 1 or len({p.entry for p in points}) == len(points)):
        raise InputError(
            "search.prune: has no effect, as it needs two or more seeds and a method with two or more grid points."
        )
    labels = list(settings.methods)
    baseline = settings.baseline or next((p.label for p in points if p.method.name == DEFAULT_BASELINE), labels[0])
    if baseline not in labels:
        raise InputError(f"baseline: {baseline!r} is not among the methods. {nearest(baseline, labels)}")
    return Sweep(settings, points, baseline)


def _check_needs(points: list[GridPoint], data: DataSettings) -> None:
    for point in points:
        where, needs = f"methods.{point.label}: {point.method.name} needs", set(point.method.needs)
        if needs & {"groups", "validation_groups"} and not data.has_attributes:
            rows = "training" if "groups" in needs else "validation"
            raise InputError(
                f"{where} the {rows} rows' groups, and the data has none but its classes. "
                "Define data.groups, or remove the method."
            )
        if "environments" in needs and not data.environment:
            raise InputError(
                f"{where} two or more training environments, such as genres. "
                "Name their column in data.environment, or remove the method."
            )
    if data.environment and not any("environments" in point.method.needs for point in points):
        raise InputError("data.environment: has no effect, as no method in this sweep uses it. Remove it.")
