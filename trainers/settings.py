"""The base of every block of a sweep file."""

from typing import Annotated, Any, Literal, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

from trainers.errors import nearest


class SettingError(ValueError):
    """Raised by a validator to lay the blame on one key of its block."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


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
        checked = {}
        for key, value in block.items():
            if key not in cls.model_fields:
                raise SettingError(str(key), f"unknown key. {nearest(str(key), cls.model_fields)}")
            annotation = cls.model_fields[key].annotation
            if isinstance(value, bool) and annotation is not bool:
                raise SettingError(key, f"cannot be {str(value).lower()}.")
            if isinstance(value, str) and get_origin(annotation) is Literal:
                value = value.lower()
            if value is not None:  # null stands for the default
                checked[key] = value
        return checked
