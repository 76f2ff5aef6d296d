"""A sweep file's `data` block."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from trainers.data.group_settings import GroupSettings
from trainers.data.ood_settings import OodSets
from trainers.data.presets import PRESETS
from trainers.errors import nearest
from trainers.settings import Names, SettingError, Settings, as_list

SPLITS = ("train", "validation", "test")
MAX_FOLDS = 20

Share = Annotated[float, Field(ge=0, le=1)]


class Distractor(Settings):
    """A planted shortcut. In each split, the given share of `label`'s rows gets the prefix, and the rest of
    that share of every other class's rows."""

    prefix: str = Field(default="so , ", min_length=1)
    label: str | None = None  # by default the first class
    train: Share = 0.95
    validation: Share = 0.95
    test: Share = 0.5


class Limits(Settings):
    """The most rows to use of each split. A larger split is sampled."""

    train: PositiveInt | None = None
    validation: PositiveInt | None = None
    test: PositiveInt | None = None


class SplitNames(Settings):
    """What a source calls each split, if not by a usual name."""

    train: str | None = None
    validation: str | None = None
    test: str | None = None


class SplitRule(Settings):
    """How validation and test rows are held out, where a source does not give them."""

    validation: float = Field(default=0.15, gt=0, lt=1)
    test: float = Field(default=0.15, gt=0, lt=1)
    seed: int = Field(default=0, ge=0)
    by: str | None = None  # a column: rows with the same value in it stay in one split

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.validation + self.test >= 1:
            raise SettingError("test", "together with validation, leaves no row for training.")
        return self


class SplitFiles(Settings):
    """A source that is one file or URL for each split. A split that is left out is taken from the training rows."""

    train: str
    validation: str | None = None
    test: str | None = None


def _source(value: Any) -> Any:
    """Checked here so that a mistake gets one message, not one for each side of the union."""
    if isinstance(value, dict):
        return SplitFiles.model_validate(value)
    if not isinstance(value, str | SplitFiles) or value == "":
        raise ValueError("must be a file, a folder, a URL, a Hub id, or {train: …, validation: …, test: …}.")
    return value


def _adds_to_a_preset(groups: dict[str, Any]) -> bool:
    """Whether a `groups` block names no attribute, and so leaves a preset's own in place."""
    return set(groups) <= {"min_size", "negation_words", "with_label", "findings", "searched", "decimal", "date_order"}


class DataSettings(Settings):
    """Where the data is, which columns to read, and how to split and group its rows."""

    preset: str | None = None
    source: Annotated[str | SplitFiles, BeforeValidator(_source)] | None = None
    subset: str | None = None  # a Hub data set's configuration, or a folder inside the source
    revision: str | None = None  # of a Hub data set
    splits: SplitNames = SplitNames()  # what the folder, the Hub or `split_column` calls them
    split_column: str | None = None  # the column that gives each row's split, in a source of one file
    split: SplitRule | None = None  # how the splits that the source lacks are held out
    folds: int | None = Field(default=None, ge=2, le=MAX_FOLDS)  # cross-validation: every row is a test row once
    cluster: str | None = None  # a column whose rows belong together, such as a template's
    sheet: str | None = None  # of a workbook
    encoding: str | None = None  # of text files; by default UTF-8
    class_names: bool = False  # a file's own names for its numbered classes, in place of the numbers
    split_file: str | None = None  # gives each row a new split, in the layout of Sagawa et al.'s metadata
    text: Names = Field(min_length=1, max_length=2)
    label: str = "label"
    positive: str | None = None  # the class that false positives and false negatives refer to
    unlabelled: Names | None = None  # label values that mean "no label"
    # Rows with several labels. By default they are dropped where that reading is certain, unless they are most rows.
    several_labels: Literal["drop", "keep"] | None = None
    votes: Literal["majority"] | None = None  # rows with the same text become one row, with their commonest label
    binarize: Names = Field(default_factory=list)  # columns of scores, read as 1 from 0.5 up and else as 0
    groups: GroupSettings = GroupSettings()
    environment: str | None = None  # a column of the training split
    distractor: Distractor | None = None
    label_noise: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], BeforeValidator(as_list)] = Field(
        default=[0.0], min_length=1
    )
    ood: OodSets = Field(default_factory=dict)
    limit: Limits = Limits()
    normalize: Literal["none", "fever"] = "none"

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, block: Any) -> Any:
        if not isinstance(block, dict) or block.get("preset") is None:
            return block
        name = str(block["preset"]).lower()
        if name not in PRESETS:
            raise SettingError("preset", f"unknown preset {name!r}. {nearest(name, PRESETS)}")
        given = {key: value for key, value in block.items() if value is not None}
        defaults = PRESETS[name].defaults | ({} if "source" in given else PRESETS[name].layout)
        merged = {**defaults, **given, "preset": name}
        if isinstance(merged.get("groups"), dict) and _adds_to_a_preset(merged["groups"]):
            merged["groups"] = {**defaults.get("groups", {}), **merged["groups"]}
        return merged

    @model_validator(mode="before")
    @classmethod
    def _class_named_by_a_boolean(cls, block: Any) -> Any:
        """YAML reads `positive: true` as a boolean, where the label column has the word."""
        if isinstance(block, dict) and isinstance(block.get("positive"), bool):
            return block | {"positive": str(block["positive"]).lower()}
        return block

    @field_validator("label_noise")
    @classmethod
    def _distinct(cls, levels: list[float]) -> list[float]:
        if len(set(levels)) < len(levels):
            raise ValueError("a level is listed twice.")
        return levels

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.source is None and self.preset is None:
            raise SettingError("source", "is required, unless data.preset is given.")
        if self.splits != SplitNames() and not isinstance(self.source, str):
            raise SettingError("splits", "has an effect only on a folder, an archive or a Hub id. Remove it.")
        if not self.groups.with_label and not self.has_attributes:
            raise SettingError("groups", "with_label: false needs something else to group by, such as columns.")
        if self.label.casefold() in map(str.casefold, self.text):
            raise SettingError("label", f"{self.label!r} is also a text column, which would give the answer away.")
        if self.preset is None and (unread := [name for name in self.binarize if name not in self.columns("train")]):
            raise SettingError("binarize", f"has no effect on {unread[0]!r}, which no other key names.")
        return self

    @model_validator(mode="after")
    def _suits_folds(self) -> Self:
        if self.folds is None:
            return self
        if self.split_file:
            raise SettingError("folds", "cannot go with data.split_file, which fixes each row's split. Remove one.")
        if self.distractor:
            raise SettingError(
                "folds", "cannot go with data.distractor, as a row's text then depends on its split. Remove one."
            )
        if self.split_rule.test != SplitRule().test:  # which `init` and a resolved sweep file write out
            raise SettingError("split", "its `test` has no effect with data.folds, which tests every row. Remove it.")
        return self

    @property
    def split_rule(self) -> SplitRule:
        return self.split or SplitRule()

    @property
    def cluster_column(self) -> str | None:
        """The column whose rows an interval resamples together."""
        return self.cluster or self.split_rule.by

    @property
    def unit_column(self) -> str | None:
        """The column whose rows stay in one split."""
        return self.split_rule.by or self.cluster

    @property
    def has_attributes(self) -> bool:
        """Whether the groups are more than the classes."""
        return bool(self.groups.source_columns() or self.distractor)

    def by_name(self, texts: list[list[str]]) -> dict[str, list[str]]:
        """A split's text columns under each name that a finding may have for them."""
        aliases = PRESETS[self.preset].aliases if self.preset else {}
        named = dict(zip(self.text, texts, strict=True))
        return {aliases[name]: own for name, own in named.items() if name in aliases} | named

    def columns(self, split: str) -> list[str]:
        """The columns that a split must have."""
        environment = [self.environment] if self.environment and split == "train" else []
        others = [*self.groups.source_columns(), *environment, *filter(None, [self.cluster])]
        return list(dict.fromkeys([*self.text, self.label, *others]))
