"""Any Hugging Face sequence classifier, to be used as it is. Only `load` imports torch."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from trainers.errors import InputError, first_line, listed
from trainers.models.families import is_decoder
from trainers.models.heads import output_names
from trainers.models.pretrained import Pretrained

if TYPE_CHECKING:
    from trainers.models.classifiers import Classifier

USUAL_LENGTH = 512  # tokens, for a model that states no limit
_NO_LIMIT = 10**7  # a tokenizer without a limit states one above this


@dataclass(frozen=True)
class FineTuned:
    """A model whose own head classifies texts."""

    pretrained: Pretrained
    name: str  # what messages call it

    def __post_init__(self) -> None:
        config = self.pretrained.config
        kinds = config.get("architectures") or []
        stated = any(kind.endswith("ForSequenceClassification") for kind in kinds)
        other_task = any(re.search("For[A-Z]", kind) for kind in kinds) and not stated
        if other_task or not (stated or self.pretrained.head_size):
            raise self._no_head(f"it is saved as {listed(kinds)}" if kinds else "its weights hold none")
        if config.get("problem_type") == "regression":
            raise InputError(
                f"{self.name} is a regression model: it gives numbers, and does not say which of them mean which "
                "class. Save the classes that you derive from it in a column, and name that with --predictions."
            )

    @property
    def outputs(self) -> list[str]:
        return output_names(self.pretrained.config)

    @property
    def yes_or_no(self) -> bool:
        """Whether each output answers a question of its own, by a sigmoid: a multi-label head, or one logit."""
        return len(self.outputs) == 1 or self.pretrained.config.get("problem_type") == "multi_label_classification"

    def load(self) -> tuple["Classifier", Any, int | None]:
        """The model, its tokenizer, and the most tokens that it reads, if it says."""
        import torch
        from transformers import CONFIG_MAPPING, AutoModelForSequenceClassification

        from trainers.models.building import load_tokenizer
        from trainers.models.classifiers import StockClassifier

        config = self.pretrained.config
        if config.get("auto_map") and config.get("model_type") not in CONFIG_MAPPING:
            raise InputError(
                f"{self.name} needs code from its own repository, which is never run here. "
                "Save its predictions in a column, and name that with --predictions."
            )
        try:
            network, report = AutoModelForSequenceClassification.from_pretrained(
                self.pretrained.folder, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
            tokenizer = load_tokenizer(self.pretrained)
        except Exception as error:  # each model family and file format has errors of its own
            raise InputError(f"{self.name} does not load: {first_line(error)}") from error
        if drawn := sorted(report["missing_keys"]):  # which transformers has filled with random numbers
            raise self._no_head(f"its weights lack {listed(drawn, most=2)}")
        if tokenizer.pad_token_id is None:
            raise InputError(f"{self.name} has no token to pad with. Give its tokenizer a pad_token.")
        if is_decoder(network.config.to_dict()):
            text = network.config.get_text_config()
            text.pad_token_id, text.use_cache = tokenizer.pad_token_id, False
        return StockClassifier(network), tokenizer, length_limit(network, tokenizer)

    def _no_head(self, cause: str) -> InputError:
        return InputError(
            f"{self.name} has no trained head that classifies texts: {cause}. Give a model that is fine-tuned "
            "for sequence classification, or train this one with `robust-sweep init`."
        )


def length_limit(network: Any, tokenizer: Any) -> int | None:
    """The most tokens that a model reads, if it says."""
    positions = getattr(network.config.get_text_config(), "max_position_embeddings", None) or 0
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa counts positions from after its padding token's id
    return min((int(each) for each in (positions, tokenizer.model_max_length) if 0 < each < _NO_LIMIT), default=None)
