"""The folder in which a trained model is exported."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from trainers.errors import InputError
from trainers.metrics.decision import Threshold, decide
from trainers.models.pooling import Pooling
from trainers.models.pretrained import DESCRIPTION, ENCODER

if TYPE_CHECKING:
    from trainers.models.classifiers import Classifier

EXPORT_FORMAT = 3  # format 2 lacks `pooling`, and format 1 all the fields from `label` on
FORMAT_WITHOUT_POOLING = 2  # still written where it is enough, so that earlier releases read the folder
HEAD = "head.safetensors"


@dataclass(frozen=True)
class Description:
    """What an exported folder records of its model, so that new text is read as the training text was."""

    classes: list[str]
    text: list[str]  # the columns that it was trained on
    head: str  # stock, paper, or linear: one layer on the pooled states
    max_length: int
    normalize: str
    last_token: bool = False  # whether a head in its own file reads it, as on a decoder; written only if so
    label: str | None = None  # the column of labels in training
    groups: dict[str, Any] | None = None  # the training's `data.groups` block
    binarize: list[str] | None = None  # and its `data.binarize`
    cluster: str | None = None  # the column whose rows belong together
    positive: str | None = None  # one of the classes
    threshold: float | None = None  # the least probability at which that class is predicted
    pooling: Pooling | None = None  # of the states that a head in its own file reads; written only if it has one

    def __post_init__(self) -> None:
        if self.threshold is not None and not (self.threshold >= 0 and self.positive in self.classes):
            raise ValueError("a threshold is a probability, of the class that `positive` names")
        if self.pooling not in get_args(Pooling) and (self.pooling is not None or self.head == "linear"):
            raise ValueError("its pooling is not known")

    @property
    def network(self) -> str:
        """Where in the folder the files are that transformers loads."""
        return ENCODER if self.head == "paper" else "."

    @property
    def rule(self) -> Threshold | None:
        return None if self.threshold is None else Threshold(self.classes.index(str(self.positive)), self.threshold)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The predicted class ids, by the threshold if there is one."""
        return decide(probabilities, self.rule)


def save_model(folder: Path, model: "Classifier", tokenizer: Any, description: Description) -> Description:
    """Writes the model, its tokenizer and its description to `folder`. Any LoRA adapters are merged, in `model` too.

    Returns the description as it is written, which says how the model pools.
    """
    from safetensors.torch import save_file

    from trainers.models.tuning import merge_lora

    head = "linear" if description.head == "stock" and model.pooling else description.head
    about = replace(
        description, head=head, pooling=model.pooling, last_token=head != "stock" and model.reads_last_token
    )
    # `pipeline` would give a bare `AutoModel` a random head, whose answers must not look like the real ones.
    names = [f"LABEL_{i}" for i in range(len(about.classes))] if head == "linear" else about.classes
    config = model.network.config
    config.id2label = dict(enumerate(names))
    config.label2id = {name: i for i, name in enumerate(names)}
    config.problem_type = "single_label_classification"
    tokenizer.model_max_length = about.max_length
    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = model.padding_side
    merge_lora(model.network)
    model.network.save_pretrained(folder / about.network)
    tokenizer.save_pretrained(folder / about.network)
    if head != "stock":
        save_file(head_state(model), folder / HEAD)
    fields = {"format": EXPORT_FORMAT if about.pooling else FORMAT_WITHOUT_POOLING, **asdict(about)}
    fields = {name: value for name, value in fields.items() if value or name not in ("last_token", "pooling")}
    (folder / DESCRIPTION).write_text(json.dumps(fields, indent=1, ensure_ascii=False), "utf-8")
    return about


def head_state(model: "Classifier") -> dict[str, Any]:
    """The weights that transformers has no place for."""
    return {name: each for name, each in model.state_dict().items() if not name.startswith("network.")}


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
