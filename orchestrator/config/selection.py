"""A sweep file's `select` block."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from trainers.errors import nearest
from trainers.metrics.names import METRICS
from trainers.settings import SettingError, Settings

WORST_RATES = ("worst_group_accuracy", "worst_class_accuracy", "worst_fpr", "worst_fnr")  # which can be shrunk
FOUND_GROUPS = {"discovered": "discovered groups", "xrm": "XRM's groups"}  # as they stand inside a sentence


class ThresholdRule(Settings):
    """How the decision threshold is chosen on validation rows. Exactly one setting is given."""

    max_fpr: float | None = Field(default=None, ge=0, le=1)  # the best recall under this false-positive rate
    max_worst_fpr: float | None = Field(default=None, ge=0, le=1)  # the same, with the cap on every slice
    min_recall: float | None = Field(default=None, ge=0, le=1)  # the lowest false-positive rate at this recall
    min_precision: float | None = Field(default=None, ge=0, le=1)  # the best recall at this precision
    best: Literal["accuracy", "macro_f1", "worst_group_accuracy"] | None = None

    @field_validator("best", mode="before")
    @classmethod
    def _in_lower_case(cls, name: Any) -> Any:
        return name.lower() if isinstance(name, str) else name

    @model_validator(mode="after")
    def _has_one_aim(self) -> Self:
        given = list(self.model_dump(exclude_none=True))
        if not given:
            raise ValueError(f"needs one of {', '.join(type(self).model_fields)}, as in {{max_fpr: 0.1}}.")
        if given[1:]:
            raise SettingError(given[1], f"cannot stand beside {given[0]}, as a threshold has one aim. Remove one.")
        return self

    @property
    def description(self) -> str:
        """What the threshold gives, as it stands inside a sentence."""
        if self.best:
            return f"the best {METRICS[self.best].title}"
        ((name, limit),) = self.model_dump(exclude_none=True).items()
        return {
            "max_fpr": "the best recall at a false-positive rate of at most {}",
            "max_worst_fpr": "the best recall at a false-positive rate of at most {} in every slice",
            "min_recall": "the lowest false-positive rate at a recall of at least {}",
            "min_precision": "the best recall at a precision of at least {}",
        }[name].format(f"{100 * limit:g}%")


class Selection(Settings):
    """How checkpoints, points and methods are chosen. A setting that is None stays out of the recorded sweep."""

    metric: str = "worst_group_accuracy"  # a name in METRICS
    checkpoint: Literal["last", "best"] = "last"
    min_accuracy: float = Field(default=0.0, ge=0, le=1)  # a floor on average validation accuracy
    rule: Literal["shrunk"] | None = None  # None, which a file may write as `raw`, takes the metric as it is
    threshold: ThresholdRule | None = None
    groups: Literal["discovered", "xrm"] | None = None  # None, which a file may write as `given`, takes the data's

    @field_validator("metric")
    @classmethod
    def _names_a_metric(cls, name: str) -> str:
        if name.lower() not in METRICS:
            raise ValueError(f"{name!r:.80} is not a metric. {nearest(name.lower(), METRICS)}")
        return name.lower()

    @field_validator("rule", mode="before")
    @classmethod
    def _names_a_rule(cls, name: Any) -> str | None:
        if str(name).lower() not in ("raw", "shrunk"):
            raise ValueError(f"should be 'raw' or 'shrunk' (got {name!r:.80}).")
        return None if name.lower() == "raw" else "shrunk"

    @field_validator("groups", mode="before")
    @classmethod
    def _names_a_source(cls, name: Any) -> str | None:
        if str(name).lower() not in ("given", "discovered", "xrm"):
            raise ValueError(f"should be 'given', 'discovered' or 'xrm' (got {name!r:.80}).")
        return None if name.lower() == "given" else str(name.lower())

    @model_validator(mode="after")
    def _found_groups_are_no_slices(self) -> Self:
        if self.groups and (name := self.read_by_slice):
            raise SettingError(
                "groups",
                f"found groups each lie within one class, and {name} needs slices of every class. Select by "
                "worst_group_accuracy, or run `robust-sweep discover` and give its file in data.groups.file.",
            )
        return self

    @model_validator(mode="after")
    def _rule_suits_the_metric(self) -> Self:
        if self.rule and self.metric not in WORST_RATES:
            raise SettingError(
                "rule",
                f"{self.rule} has no effect on {self.metric}, as it is for {', '.join(WORST_RATES)}. "
                "Remove it, or set it to raw.",
            )
        return self

    @property
    def read_by_slice(self) -> str | None:
        """The metric or the threshold's aim that needs slices, if one does."""
        if METRICS[self.metric].needs_slices:
            return self.metric
        return "max_worst_fpr" if self.threshold and self.threshold.max_worst_fpr is not None else None

    @property
    def reads_groups(self) -> bool:
        aims = (self.metric, self.threshold and self.threshold.best)
        return bool(self.read_by_slice) or "worst_group_accuracy" in aims

    @property
    def lower_is_better(self) -> bool:
        return METRICS[self.metric].lower_is_better

    @property
    def title(self) -> str:
        """The name of the number that selection ranks by, as it stands inside a sentence."""
        over = f" over {FOUND_GROUPS[self.groups]}" if self.groups and self.metric == "worst_group_accuracy" else ""
        return METRICS[self.metric].title + over + " after shrinkage" * bool(self.rule)

    @property
    def description(self) -> str:
        """What selection looks for, such as "the highest validation macro F1"."""
        return f"the {'lowest' if self.lower_is_better else 'highest'} validation {self.title}"
