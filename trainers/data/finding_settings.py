"""A finding of `discover`, as a groups file and `data.groups.findings` hold it."""

import contextlib
import math
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from detection.slices.rules import Range, Rule, Topic, Trait, Values, Words, slice_name
from detection.slices.text import tokens
from detection.slices.traits import OVERLAP, SCRIPT, TRAITS, is_trait
from trainers.errors import nearest
from trainers.settings import Names, SettingError, Settings

_KINDS = ("words", "values", "trait", "topic")  # a finding with none of these keys is a range


def _end(value: Any) -> float | str:
    """A number, or a date in ISO form. Checked here so that a mistake gets one message."""
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        if math.isfinite(number := float(value)):
            return number
    with contextlib.suppress(ValueError):
        return date.fromisoformat(str(value)).isoformat()
    raise ValueError(f"must be a number such as 0.5, or a date such as 2024-03-31, not {value!r:.60}.")


End = Annotated[float | str | None, BeforeValidator(_end)]


class FindingSettings(Settings):
    """The rows of one class, or of all, for which a rule holds."""

    name: str | None = None  # by default made from the label and the rule
    label: str | None = None
    column: str = Field(min_length=1)
    words: Names | None = None
    values: Names | None = None
    trait: str | None = None
    other: str | None = None  # the second column of the trait `overlap`
    topic: dict[str, float] | None = None  # the weights of words
    at_least: End = None
    below: End = None

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        kinds = [key for key in _KINDS if getattr(self, key) is not None]
        ends = {key: end for key in ("at_least", "below") if (end := getattr(self, key)) is not None}
        if len(kinds) > 1:
            raise SettingError(kinds[1], f"cannot go with {kinds[0]}: a finding has one rule. Make two findings.")
        if not kinds and not ends:
            raise ValueError("needs a rule: words, values, trait, topic, or a range from at_least to below.")
        if kinds and not getattr(self, kinds[0]):
            raise SettingError(kinds[0], "is empty. To leave the finding out, delete all its lines.")
        if ends and (self.words or self.values):
            raise SettingError(min(ends), f"has no effect with {kinds[0]}. Remove it.")
        if self.topic and list(ends) != ["at_least"]:
            raise SettingError("topic", "needs at_least, the score that a text must reach, and takes no below.")
        if self.trait and not ends:
            raise SettingError("trait", "needs at_least, below or both.")
        if kinds and (dated := [key for key, end in ends.items() if isinstance(end, str)]):
            raise SettingError(dated[0], f"must be a number for a {kinds[0]}.")
        if len(ends) == 2 and (type(self.at_least) is not type(self.below) or ends["at_least"] >= ends["below"]):
            raise SettingError("below", "must be more than at_least, and both must be numbers or both dates.")
        return self

    @model_validator(mode="after")
    def _names_what_exists(self) -> Self:
        if self.trait and not is_trait(self.trait):
            hint = nearest(self.trait, [*TRAITS, OVERLAP, f"{SCRIPT}latin"])
            raise SettingError("trait", f"there is no trait {self.trait[:60]!r}. {hint}")
        if (self.trait == OVERLAP) != bool(self.other):
            raise SettingError("other", f"names the second column of the trait {OVERLAP}, and each needs the other.")
        if not all(map(tokens, self.words or ())):
            raise SettingError("words", "holds a blank word.")
        if self.name is not None and not self.name.strip():
            raise SettingError("name", "is blank. Delete the line, and a name is made from the rule.")
        return self

    @classmethod
    def of(cls, name: str, label: str | None, rule: Rule) -> Self:
        """The settings whose `rule` is this one."""
        block: dict[str, Any] = vars(rule) | {"name": name, "label": label}
        if isinstance(rule, Topic):
            block["topic"] = dict(block.pop("weights"))
        if block.pop("dates", False):
            ends = {key: block[key] for key in ("at_least", "below") if block[key] is not None}
            block |= {key: date.fromordinal(math.ceil(end)) for key, end in ends.items()}
        return cls(**block)

    @property
    def rule(self) -> Rule:
        at_least, below = (
            date.fromisoformat(end).toordinal() if isinstance(end, str) else end for end in (self.at_least, self.below)
        )
        if self.words:
            return Words(self.column, tuple(self.words))
        if self.values:
            return Values(self.column, tuple(self.values))
        if self.trait:
            return Trait(self.column, self.trait, at_least, below, self.other)
        if self.topic and at_least is not None:
            return Topic(self.column, self.topic, at_least)
        return Range(self.column, at_least, below, isinstance(self.at_least, str) or isinstance(self.below, str))

    @property
    def title(self) -> str:
        """The name of its group."""
        return self.name or slice_name(self.rule, self.label)

    @property
    def columns(self) -> list[str]:
        return [self.column, *filter(None, [self.other])]

    def reading(self, renamed: Mapping[str, str]) -> Self:
        """The same finding, under the same name, for a file that has other names for its columns."""
        columns = {key: renamed[own] for key in ("column", "other") if (own := getattr(self, key)) in renamed}
        return self.model_copy(update={"name": self.title, **columns})
