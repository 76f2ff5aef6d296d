"""`model.tune`: which of a model's weights are trained. It needs neither torch nor pydantic."""

from typing import Any, Literal, NamedTuple

Written = Literal["all", "head"] | dict[str, int]  # as in a sweep file

_FORMS = "all, head, {top: 2} for the last two layers, or {lora: 8} for LoRA of rank 8"
_RECIPES: dict[str, dict[str, Any]] = {
    "all": {},
    "head": {"lr": 3e-3, "epochs": 10, "precision": "fp32"},
    "top": {"lr": 2e-4},
    "lora": {"lr": 5e-4},
}


class Tune(NamedTuple):
    mode: Literal["all", "head", "top", "lora"] = "all"
    size: int = 0  # the layers of `top`, or the rank of `lora`

    @classmethod
    def read(cls, written: Any) -> "Tune":
        """Raises `ValueError` for anything but the four forms."""
        mode: Any
        if isinstance(written, str) and (mode := written.strip().lower()) in ("all", "head"):
            return cls(mode)
        if isinstance(written, dict) and len(written) == 1:
            ((key, size),) = written.items()
            if (mode := str(key).lower()) in ("top", "lora"):
                if type(size) is not int or size < 1:
                    raise ValueError(f"{mode} takes a whole number from 1 up, not {size!r:.40}.")
                return cls(mode, size)
        raise ValueError(f"must be {_FORMS}, not {written!r:.60}.")

    @property
    def written(self) -> Written:
        return self.mode if self.mode == "all" or self.mode == "head" else {self.mode: self.size}

    @property
    def stores_states(self) -> bool:
        """Whether the lower layers never change, so that their outputs can be computed once."""
        return self.mode in ("head", "top")

    @property
    def recipe(self) -> dict[str, Any]:
        """The defaults of a `train` block that differ from those for a whole model, at whose rate little is learnt."""
        return _RECIPES[self.mode]

    def __str__(self) -> str:
        return f"{{{self.mode}: {self.size}}}" if self.size else self.mode
