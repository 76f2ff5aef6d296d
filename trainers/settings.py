"""The base of every block of a sweep file, and the rule by which a setting enters a stage's key."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic.fields import FieldInfo

from trainers.errors import nearest


class SettingError(ValueError):
    """Raised by a validator to lay the blame on one key of its block."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@dataclass(frozen=True)
class Released:
    """Marks a setting that was added after a release, with the value that reproduces the released results.

    A setting is always part of a key, unless it has this value. Write `Annotated[float, Released(0.0)]`.
    """

    value: Any


class OneValue:
    """Marks a setting whose value is a list. Only a list of lists is then a grid axis."""


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[str], BeforeValidator(as_list)]
Auto = BeforeValidator(lambda value: None if str(value).lower() == "auto" else value)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, block: Any) -> Any:
        if not isinstance(block, dict):
            return block
        checked, fields = {}, cls.written_fields()
        for key, value in block.items():
            if key not in fields:
                raise SettingError(str(key), f"unknown key. {nearest(str(key), fields)}")
            annotation = fields[key].annotation
            if isinstance(value, bool) and annotation is not bool:
                raise SettingError(key, f"cannot be {str(value).lower()}.")
            if isinstance(value, str) and get_origin(annotation) is Literal:
                value = value.lower()
            if value is not None:  # null stands for the default
                checked[key] = value
        return checked

    @classmethod
    def written_fields(cls) -> dict[str, FieldInfo]:
        """The fields, by the keys that a sweep file gives them."""
        aliased = cls.model_config.get("serialize_by_alias")
        return {field.alias if aliased and field.alias else name: field for name, field in cls.model_fields.items()}

    @classmethod
    def _released_values(cls) -> dict[str, Any]:
        marks = ((name, mark) for name, field in cls.model_fields.items() for mark in field.metadata)
        return {name: mark.value for name, mark in marks if isinstance(mark, Released)}

    def keyed(self, values: dict[str, Any] | None = None) -> dict[str, Any]:
        """The settings that go into a key. Given `values`, those of them that do."""
        unchanged = {name for name, value in self._released_values().items() if getattr(self, name) == value}
        values = self.model_dump() if values is None else values
        return {name: value for name, value in values.items() if name not in unchanged}

    @classmethod
    def from_keyed(cls, values: dict[str, Any]) -> Self:
        """The settings that `keyed` or a release stored. One that is left out has its released value."""
        return cls(**cls._released_values() | values)
