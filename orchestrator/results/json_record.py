"""The base of the typed objects in `results.json`."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

Number = int | float  # a plain `float` would write 0 back as 0.0
Pair = Annotated[list[Number], Field(min_length=2, max_length=2)]


class JsonRecord(BaseModel):
    """An object of a JSON file. It converts no value, and keeps the keys that this release does not know."""

    model_config = ConfigDict(frozen=True, strict=True, extra="allow", protected_namespaces=())

    @classmethod
    def from_json(cls, content: object) -> Self:
        """Raises `pydantic.ValidationError`, which is a `ValueError`, if the shape is wrong."""
        return cls.model_validate(content)

    def to_json(self) -> dict[str, Any]:
        """Plain dicts and lists. An optional key that was not given stays out."""
        return self.model_dump(exclude_unset=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
