"""The folder in which a trained model is exported."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trainers.errors import InputError
from trainers.metrics.decision import Threshold, decide
from trainers.models.pretrained import DESCRIPTION, ENCODER

if TYPE_CHECKING:
    from trainers.models.classifiers import Classifier

EXPORT_FORMAT = 2  # format 1 lacks the fields from `label` on
HEAD = "head.safetensors"


@dataclass(frozen=True)
class Description:
    """What an exported folder records of its model, so that new text is read as the training text was."""

    classes: list[str]
    text: list[str]  # the columns that it was trained on
    head: str
    max_length: int
    normalize: str
    last_token: bool = False  # whether the paper's head reads it, as on a decoder; written only if so
    label: str | None = None  # the column of labels in training
    groups: dict[str, Any] | None = None  # the training's `data.groups` block
    binarize: list[str] | None = None  # and its `data.binarize`
    cluster: str | None = None  # the column whose rows belong together
    positive: str | None = None  # one of the classes
    threshold: float | None = None  # the least probability at which that class is predicted

    def __post_init__(self) -> None:
        if self.threshold is not None and not (self.threshold >= 0 and self.positive in self.classes):
            raise ValueError("a threshold is a probability, of the class that `positive` names")

    @property
    def rule(self) -> Threshold | None:
        return None if self.threshold is None else Threshold(self.classes.index(str(self.positive)), self.threshold)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The predicted class ids, by the threshold if there is one."""
        return decide(probabilities, self.rule)


def save_model(folder: Path, model: "Classifier", tokenizer: Any, description: Description) -> None:
    """Writes the model, its tokenizer and its description to `folder`."""
    from safetensors.torch import save_file

    config, inner = model.network.config, folder if description.head == "stock" else folder / ENCODER
    config.id2label = dict(enumerate(description.classes))
    config.label2id = {name: i for i, name in enumerate(description.classes)}
    config.problem_type = "single_label_classification"
    tokenizer.model_max_length = description.max_length
    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = model.padding_side
    model.network.save_pretrained(inner)
    tokenizer.save_pretrained(inner)
    if description.head != "stock":
        save_file({name: each for name, each in model.state_dict().items() if "network." not in name}, folder / HEAD)
    fields = {"format": EXPORT_FORMAT, **asdict(description), "last_token": True}
    if description.head == "stock" or not model.reads_last_token:
        del fields["last_token"]
    text = json.dumps(fields, indent=1, ensure_ascii=False)
    (folder / DESCRIPTION).write_text(text, "utf-8")


def read_description(folder: Path) -> Description:
    """The description in an exported folder. Raises `InputError` for any other folder."""
    try:
        fields = json.loads((folder / DESCRIPTION).read_bytes())
        if fields.pop("format") > EXPORT_FORMAT:
            raise InputError(f"{folder} was exported by a newer release. Upgrade robust-sweep.")
        return Description(**fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{folder} has no readable {DESCRIPTION}. Give a folder that `robust-sweep export` wrote."
        ) from error
