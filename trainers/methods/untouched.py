"""The fine-tuned classifier that `model.name` is already, with no training."""

from trainers.methods.base import Method
from trainers.training.recipe import Recipe


class Untouched(Method):
    name = "untouched"
    summary = "is the given model as it stands, with no training"
    ignores = tuple(Recipe.model_fields)

    def stage_names(self) -> tuple[str, ...]:
        return "prepare", "untouched", "score"


def starts_untouched(method: Method) -> bool:
    """Whether it trains no model, and so takes the given one with its own head."""
    return not {"untouched", "untouched_first"}.isdisjoint(method.stage_names())
