"""Expands a sweep file's methods into spaces of points. Every list or range is an axis."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from orchestrator.config.ranges import Range, read_range
from orchestrator.config.validation import validated
from trainers.errors import InputError, nearest
from trainers.methods.base import Method
from trainers.methods.plugins import Definition, PortableMethod
from trainers.settings import Settings
from trainers.training.recipe import Recipe

MAX_TRIALS = 10_000

Block = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class GridPoint:
    """A method with one value for each of its settings, from a grid or from a search."""

    label: str  # the method's key in the sweep file
    portable: PortableMethod
    method: Method
    train: Recipe
    identify: Recipe | None
    params: dict[str, Any]  # the settings in the method's own block, and the shared axes
    label_noise: float = 0.0

    @property
    def entry(self) -> str:
        """The line of the results that it competes for. Levels of label noise do not compete with each other."""
        return f"{self.label} label_noise={self.params['label_noise']}" if "label_noise" in self.params else self.label

    def __str__(self) -> str:
        return f"{self.label} {describe_params(self.params)}".strip()

    def settings(self) -> dict[str, Any]:
        """Every setting in force, by dotted key."""
        recipes = {"train": self.train, "identify": self.identify or ()}
        dotted = {f"{block}.{key}": value for block, recipe in recipes.items() for key, value in recipe}
        every = self.method.effective_settings() | dotted | {"label_noise": self.label_noise}
        return {key: _plain(value) for key, value in every.items()}


@dataclass(frozen=True)
class Trial:
    """One point, run with one seed."""

    point: GridPoint
    seed: int
    fold: int | None = None  # under `data.folds`, counted from 1

    def __str__(self) -> str:
        return f"{self.point} seed={self.seed}" + (f" fold={self.fold}" if self.fold else "")


def describe_params(params: Block) -> str:
    return " ".join(f"{key}={value}" for key, value in params.items())


class _Axis(NamedTuple):
    where: str  # the block of the sweep file that holds it
    values: list[Any]  # of a range, its two ends
    range: Range | None = None


@dataclass(frozen=True, eq=False)
class Space:
    """The points that compete for one line of the results: a method's settings, at one level of label noise."""

    label: str
    definition: Definition
    axes: dict[str, _Axis]
    label_noise: float
    several_noise_levels: bool
    search_points: int  # how many a search tries, if there is a range
    recipe_defaults: Block  # which follow from `model.tune`
    _made: dict[str, GridPoint] = field(default_factory=dict)

    @property
    def ranges(self) -> dict[str, Range]:
        return {key: axis.range for key, axis in self.axes.items() if axis.range}

    @property
    def lists(self) -> dict[str, list[Any]]:
        return {key: axis.values for key, axis in self.axes.items() if not axis.range}

    @property
    def budget(self) -> int:
        """The number of points that it is given."""
        size = math.prod(axis.range.size if axis.range else len(axis.values) for axis in self.axes.values())
        return min(size, self.search_points) if self.ranges else size

    @cached_property
    def points(self) -> list[GridPoint]:
        """The grid. With a range, only enough points to check each listed value and each end."""
        if self.ranges:
            first = {key: axis.values[0] for key, axis in self.axes.items()}
            others = [first | {key: value} for key, axis in self.axes.items() for value in axis.values[1:]]
            choices = [first, *others]
        else:
            choices = [dict(zip(self.axes, each, strict=True)) for each in itertools.product(*self.lists.values())]
        points = [self.point(choice) for choice in choices]
        if len({repr(point.params) for point in points}) < len(points):
            raise InputError(f"methods.{self.label}: a list of its settings holds the same value twice.")
        return points

    def point(self, choice: Block) -> GridPoint:
        """The point with these values. The same values always give the same object."""
        choice = {key: choice[key] for key in self.axes}
        return self._made.get(repr(choice)) or self._made.setdefault(repr(choice), _point(self, choice))

    def find(self, params: Block) -> GridPoint | None:
        """The point that has these `params`, if it is in this space."""
        searched = {key: params[key] for key in self.ranges if key in params}
        listed = (dict(zip(self.lists, each, strict=True)) for each in itertools.product(*self.lists.values()))
        points = (self.point({key: span.low for key, span in self.ranges.items()} | searched | each) for each in listed)
        return next((point for point in points if point.params == params), None)


def expand_spaces(
    methods: Mapping[str, Block | None],
    available: Mapping[str, Definition],
    train: Block,
    identify: Block,
    *,
    noise: list[float],
    seeds: int,
    search_points: int,
    recipe_defaults: Block,
) -> list[Space]:
    grids = {label: _axes(label, dict(block or {}), available, train, identify) for label, block in methods.items()}
    spaces = [
        Space(label, definition, axes, level, len(noise) > 1, search_points, recipe_defaults)
        for level in noise
        for label, (definition, axes) in grids.items()
    ]
    if (trials := seeds * sum(space.budget for space in spaces)) > MAX_TRIALS:
        advice = "Lower search.trials." if search_points else "Shorten a list."
        raise InputError(f"the grid has {trials:,} trials, and the limit is {MAX_TRIALS:,}. {advice}")

    used = {(axis.where, key) for _, axes in grids.values() for key, axis in axes.items()}
    for where, block in (("train", train), ("identify", identify)):
        for key in _block_axes(block, where, Recipe):
            validated(Recipe, {key: None}, where)  # a misspelt key is named as such
            if (where, f"{where}.{key}") not in used:
                raise InputError(
                    f"{where}.{key}: has no effect, as no method in this sweep uses it. "
                    f"Remove it, or pass --set {where}=null."
                )
    return spaces


def _axes(
    label: str, own: dict[str, Any], available: Mapping[str, Definition], train: Block, identify: Block
) -> tuple[Definition, dict[str, _Axis]]:
    where = f"methods.{label}"
    if not re.fullmatch(r"\w[\w -]{0,59}", label):
        raise InputError(f"{where}: name a method with up to 60 letters, digits, spaces, _ and -.")
    name = str(own.pop("method", None) or label)
    if name.lower() not in available:
        hint = "" if name != label else " A variant under a name of your own needs `method:`."
        raise InputError(f"{where}: unknown method {name!r}. {nearest(name, available)}{hint}")
    definition = available[name.lower()]
    kind = definition.kind

    shared: dict[str, Block] = {"train": {key: value for key, value in train.items() if key not in kind.ignores}}
    if "identification" in kind.needs:
        shared["identify"] = identify
    recipes: dict[str, _Axis] = {}
    for block, outer in shared.items():
        merged = _block_axes(outer, block, Recipe) | _block_axes(own.pop(block, None) or {}, f"{where}.{block}", Recipe)
        recipes |= {f"{block}.{key}": axis for key, axis in merged.items()}
    if own.get("identify") is not None:
        raise InputError(f"{where}.identify: has no effect, as {kind.name} has no identification model. Remove it.")
    axes = _block_axes(own, where, kind)
    for key in axes:
        if key not in kind.model_fields:
            raise InputError(f"{where}.{key}: unknown key. {nearest(key, [*kind.model_fields, *shared, 'method'])}")
    return definition, axes | recipes


def _block_axes(block: Any, where: str, kind: type[Settings]) -> dict[str, _Axis]:
    if not isinstance(block, Mapping):
        raise InputError(f"{where}: must be a block of keys and values, not {block!r:.80}.")
    axes = {}
    for key, value in block.items():
        if value == []:
            raise InputError(f"{where}.{key}: the list is empty.")
        if span := read_range(value, kind, key, where):
            axes[key] = _Axis(where, span.ends, span)
        elif value is not None:
            axes[str(key)] = _Axis(where, value if isinstance(value, list) else [value])
    return axes


def _point(space: Space, choice: dict[str, Any]) -> GridPoint:
    label, definition, axes = space.label, space.definition, space.axes

    def recipe(*blocks: str) -> Recipe:  # later blocks lie over earlier ones
        keys = {key.partition(".")[2]: key for block in blocks for key in choice if key.startswith(f"{block}.")}
        values = {name: choice[key] for name, key in keys.items() if choice[key] is not None}
        return validated(
            Recipe, {**space.recipe_defaults, **values}, {name: axes[key].where for name, key in keys.items()}
        )

    own = {key: value for key, value in choice.items() if "." not in key}
    method = validated(definition.kind, own, f"methods.{label}")
    identify = recipe("train", "identify") if "identification" in method.needs else None
    point = GridPoint(label, PortableMethod(definition, own), method, recipe("train"), identify, {}, space.label_noise)
    settings = point.settings()
    shown = [key for key, axis in axes.items() if axis.where.startswith("methods.") or len(axis.values) > 1]
    point.params.update({key: settings[key] for key in shown if key in settings})
    if space.several_noise_levels:
        point.params["label_noise"] = _plain(space.label_noise)
    return point


def _plain(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value
