"""A checked sweep: its settings and its trials."""

import re
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from orchestrator.config.grid import GridPoint, Space, Trial, expand_spaces, sets_model
from orchestrator.config.groups_file import with_groups_files
from orchestrator.config.models import is_one_model, model_key
from orchestrator.config.selection import Selection
from orchestrator.config.validation import validated
from trainers.data.settings import DataSettings
from trainers.errors import InputError, nearest
from trainers.methods import DEFAULT_BASELINE, METHODS
from trainers.methods.base import found_source, group_source
from trainers.methods.erm import ERM
from trainers.methods.plugins import Definition, PortableMethod, available_methods
from trainers.methods.untouched import Untouched, starts_untouched
from trainers.models.pretrained import ModelSettings
from trainers.settings import Auto, Names, SettingError, Settings, as_list

# A sweep's name is a folder in ROOT, beside these.
RESERVED_NAMES = ("store", "mlflow")


class SearchSettings(Settings):
    prune: bool = False
    algorithm: Literal["grid", "optuna"] = "grid"
    trials: PositiveInt = 20  # points for each method that has a range
    parallel: PositiveInt = 3  # of a method's points, proposed before the first of them has a result
    seed: int = Field(default=0, ge=0, lt=2**31)  # of Optuna's own draws

    @model_validator(mode="after")
    def _settings_suit_the_algorithm(self) -> Self:
        if self.algorithm == "grid" and (given := sorted({"trials", "parallel", "seed"} & self.model_fields_set)):
            raise SettingError(given[0], "has no effect on a grid. Add algorithm: optuna, or remove it.")
        if self.algorithm == "optuna" and self.prune:
            raise SettingError("prune", "is for grids: Optuna runs each of its points on every seed. Remove it.")
        return self


class Resources(Settings):
    workers: PositiveInt = 1
    gpus_per_worker: Annotated[Annotated[float, Field(ge=0)] | None, Auto] = None
    cpus_per_worker: Annotated[PositiveInt | None, Auto] = None
    accumulation_steps: PositiveInt = 1  # the parts in which a worker computes its share of a batch
    checkpoint_minutes: float = Field(default=5.0, gt=0)
    retries: int = Field(default=3, ge=0, le=100)  # of a training that loses a worker or a node
    wait_minutes: float = Field(default=30.0, gt=0)  # for nodes that a stage needs, and that the cluster lacks

    @model_validator(mode="after")
    def _whole_gpus(self) -> Self:
        gpus = self.gpus_per_worker
        if gpus and not gpus.is_integer() and (self.workers > 1 or not 0.01 <= gpus < 1):
            raise SettingError("gpus_per_worker", "may be a fraction only from 0.01 to 1, and with one worker.")
        return self


class SweepSettings(Settings):
    name: str
    experiment: str | None = Field(default=None, max_length=500)  # in MLflow; by default the name
    data: DataSettings
    model: ModelSettings  # of several, the first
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
    predictions: Literal["all", "selected"] = "all"  # the trials that get files of predictions
    reference: bool = True  # whether TF-IDF with logistic regression is shown beside the methods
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

    @field_validator("experiment")
    @classmethod
    def _names_an_experiment(cls, name: str | None) -> str | None:
        if name is not None and not (name.strip() and name.isprintable()):
            raise ValueError(f"{name!r} cannot name an MLflow experiment.")
        return name

    @field_validator("seeds")
    @classmethod
    def _distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is listed twice, which would count one run as two.")
        return seeds


@dataclass(frozen=True)
class Sweep:
    """A sweep file that has passed its checks."""

    settings: SweepSettings
    spaces: list[Space]
    baseline: str
    written_model: Any = None  # the `model` of the sweep file, where the model is an axis

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def points(self) -> list[GridPoint]:
        """The grid's points. A range is represented by its ends."""
        return [point for space in self.spaces for point in space.points]

    @property
    def models(self) -> list[ModelSettings]:
        """Each model that a point can have, once."""
        return list({model_key(model): model for space in self.spaces for model in space.models}.values())

    @property
    def trial_count(self) -> int:
        return len(self.settings.seeds) * sum(space.budget for space in self.spaces)

    @property
    def trials(self) -> list[Trial]:
        return [Trial(point, seed) for point in self.points for seed in self.settings.seeds]

    def protocol(self) -> dict[str, dict[str, Any]]:
        """What each method was given, which a fair table must say."""
        methods = {}
        for space in self.spaces:
            method, ranges = space.points[-1].method, {key: span.written() for key, span in space.ranges.items()}
            summary = None if type(method) in METHODS.values() else vars(type(method)).get("summary")
            found = list(dict.fromkeys(filter(None, (found_source(point.method) for point in space.points))))
            methods[space.label] = {
                "method": method.name,
                "citation": method.citation,
                "group_labels": self._group_labels(space),
                **({"found_groups": found} if found else {}),
                "grid_points": space.budget,
                **({"ranges": ranges} if ranges else {}),
                **({"summary": summary} if summary else {}),
            }
        return methods

    def _group_labels(self, space: Space) -> str:
        """The most that any of its points uses. Found groups are no labels."""
        given = [point.method.needs_in_force() for point in space.points if group_source(point.method) == "given"]
        if given:
            return "training" if any("groups" in needs for needs in given) else "fitting on validation"
        select = self.settings.select
        is_selected_by_them = select.reads_groups and not select.groups and self.settings.data.has_attributes
        return "selection only" if is_selected_by_them else "nowhere"

    def ordinary_trials(self) -> dict[float, Trial]:
        """For each level of label noise, the training from which groups are found.

        It is the first point of `erm`, on the first seed. A sweep without `erm` lends it another point's model and
        recipe, by preference those of one that takes found groups. In a sweep that trains nothing, its label is
        `untouched`, and it is that model's errors that are searched.
        """
        label = Untouched.name if all(starts_untouched(point.method) for point in self.points) else ERM.name
        erm, trials = PortableMethod(Definition(ERM.name), {}), {}
        for level in self.settings.data.label_noise:
            points = (point for point in self.points if point.label_noise == level)
            lender = min(
                points,
                key=lambda point: (
                    point.method.name != ERM.name,
                    starts_untouched(point.method),
                    not found_source(point.method),
                ),
            )
            point = replace(lender, label=label, portable=erm, method=erm.build(), identify=None, params={})
            trials[level] = Trial(point, self.settings.seeds[0])
        return trials

    def resolved(self) -> dict[str, Any]:
        """A sweep file that gives the same trials from any folder."""
        unread = {"algorithm", "trials", "parallel", "seed"} if self.settings.search.algorithm == "grid" else set()
        own = {"baseline": self.baseline} | ({} if self.written_model is None else {"model": self.written_model})
        return self.settings.model_dump(exclude_none=True, exclude={"search": unread}) | own


def build_sweep(document: dict[str, Any]) -> Sweep:
    if isinstance(data := document.get("data"), dict):
        document = document | {"data": with_groups_files(data)}
    written, blocks = document.get("model"), document.get("methods")
    overridden = isinstance(blocks, dict) and any(
        isinstance(each, dict) and "model" in each for each in blocks.values()
    )
    # Models that differ from point to point are checked as the grid is expanded.
    postponed = overridden or not is_one_model(written)
    settings = validated(SweepSettings, document | ({"model": {"name": "unknown"}} if postponed else {}))
    available = available_methods(settings.plugins)
    is_axis = not is_one_model(written) or any(sets_model(*each, available) for each in settings.methods.items())
    if postponed and not is_axis:
        settings = validated(SweepSettings, document)
    spaces = expand_spaces(
        settings.methods,
        available,
        settings.train,
        settings.identify,
        noise=settings.data.label_noise,
        seeds=len(settings.seeds),
        search_points=settings.search.trials if settings.search.algorithm == "optuna" else 0,
        model=written if is_axis else settings.model,
    )
    settings = settings.model_copy(update={"model": spaces[0].models[0]})
    points = [point for space in spaces for point in space.points]
    _check_needs(points, settings.data)
    _check_search(spaces, settings)
    labels = list(settings.methods)
    usual = (p.label for kind in (Untouched, METHODS[DEFAULT_BASELINE]) for p in points if type(p.method) is kind)
    baseline = settings.baseline or next(usual, labels[0])
    if baseline not in labels:
        raise InputError(f"baseline: {baseline!r} is not among the methods. {nearest(baseline, labels)}")
    return Sweep(settings, spaces, baseline, (written or {}) if is_axis else None)


def _check_search(spaces: list[Space], settings: SweepSettings) -> None:
    search = settings.search
    ranges = [f"{space.axes[key].where}.{key.rpartition('.')[2]}" for space in spaces for key in space.ranges]
    if ranges and search.algorithm == "grid":
        raise InputError(
            f"{ranges[0]}: a range needs a search. Add `search: {{algorithm: optuna, trials: 20}}`, or list the values."
        )
    if not ranges and search.algorithm == "optuna":
        raise InputError(
            "search.algorithm: optuna has no effect, as no setting has a range. "
            "Write one as in `lambda_up: {range: [2, 30], log: true}`."
        )
    if search.prune and (len(settings.seeds) == 1 or all(space.budget == 1 for space in spaces)):
        raise InputError(
            "search.prune: has no effect, as it needs two or more seeds and a method with two or more grid points."
        )


def _check_needs(points: list[GridPoint], data: DataSettings) -> None:
    for point in points:
        where, needs = f"methods.{point.label}: {point.method.name} needs", point.method.needs_in_force()
        if group_source(point.method) == "given" and not data.has_attributes:
            rows = "training" if "groups" in needs else "validation"
            raise InputError(
                f"{where} the {rows} rows' groups, and the data has none but its classes. "
                "Define data.groups, or remove the method. `robust-sweep discover` can find groups, and so can the "
                "sweep itself, with `groups: discovered` in the method's block."
            )
        if "environments" in needs and not data.environment:
            raise InputError(
                f"{where} two or more training environments, such as genres. "
                "Name their column in data.environment, or remove the method."
            )
    if data.environment and not any("environments" in point.method.needs_in_force() for point in points):
        raise InputError("data.environment: has no effect, as no method in this sweep uses it. Remove it.")
