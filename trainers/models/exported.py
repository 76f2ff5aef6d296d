"""The folder in which a trained model is exported."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from trainers.errors import InputError, first_line
from trainers.metrics.decision import Threshold, decide
from trainers.models.pooling import Pooling

if TYPE_CHECKING:
    from trainers.models.classifiers import Classifier

# Format 3 lacks `ensemble`, format 2 also `pooling`, and format 1 all the fields from `label` on. A folder gets the
# lowest from 2 up that is enough, so that earlier releases read it.
EXPORT_FORMAT = 4
DESCRIPTION = "robust_sweep.json"
HEAD = "head.safetensors"
# Under the paper's head or an ensemble, the network lies a level down, where `pipeline` will not take it for the whole.
ENCODER = "encoder"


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
    ensemble: int = 0  # DPE's heads of prototypes, which stand in for the head's last layer; written only if any

    def __post_init__(self) -> None:
        if self.threshold is not None and not (self.threshold >= 0 and self.positive in self.classes):
            raise ValueError("a threshold is a probability, of the class that `positive` names")
        if self.pooling not in get_args(Pooling) and (self.pooling is not None or self.head == "linear"):
            raise ValueError("its pooling is not known")
        if type(self.ensemble) is not int or self.ensemble < 0:
            raise ValueError("an ensemble has a whole number of heads")

    @property
    def has_head_file(self) -> bool:
        """Whether some of its weights are ones that transformers has no place for."""
        return self.head != "stock" or bool(self.ensemble)

    @property
    def network(self) -> str:
        """Where in the folder the files are that transformers loads."""
        return ENCODER if self.head == "paper" or self.ensemble else "."

    @property
    def rule(self) -> Threshold | None:
        return None if self.threshold is None else Threshold(self.classes.index(str(self.positive)), self.threshold)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The predicted class ids, by the threshold if there is one."""
        return decide(probabilities, self.rule)


@dataclass(frozen=True)
class Export:
    """What an exported folder has beside the files of transformers. It travels to workers whole."""

    about: Description
    head: bytes | None = field(default=None, repr=False)  # the content of its head file


def save_model(folder: Path, model: "Classifier", tokenizer: Any, description: Description) -> Description:
    """Writes the model, its tokenizer and its description to `folder`. Any LoRA adapters are merged, in `model` too.

    Returns the description as it is written, which says how the model pools.
    """
    from safetensors.torch import save_file

    from trainers.models.tuning import merge_lora

    head = "linear" if description.head == "stock" and model.pooling else description.head
    about = replace(
        description,
        head=head,
        pooling=model.pooling,
        last_token=head != "stock" and model.reads_last_token,
        ensemble=len(model.ensemble.scales) if model.ensemble else 0,
    )
    # `pipeline` would give a bare `AutoModel` a random head, whose answers must not look like the real ones.
    names = [f"LABEL_{i}" for i in range(len(about.classes))] if head == "linear" or about.ensemble else about.classes
    if head == "stock" and about.ensemble:
        names = [f"feature_{i}" for i in range(_pass_embeddings_on(model))]
    config = model.network.config
    config.id2label = dict(enumerate(names))
    config.label2id = {name: i for i, name in enumerate(names)}
    config.problem_type = "single_label_classification"
    tokenizer.model_max_length = about.max_length
    tokenizer.padding_side = tokenizer.init_kwargs["padding_side"] = model.padding_side
    merge_lora(model.network)
    model.network.save_pretrained(folder / about.network)
    tokenizer.save_pretrained(folder / about.network)
    if about.has_head_file:
        save_file(head_state(model), folder / HEAD)
    fields = {"format": 4 if about.ensemble else 3 if about.pooling else 2, **asdict(about)}
    optional = ("last_token", "pooling", "ensemble")
    fields = {name: value for name, value in fields.items() if value or name not in optional}
    (folder / DESCRIPTION).write_text(json.dumps(fields, indent=1, ensure_ascii=False), "utf-8")
    return about


def _pass_embeddings_on(model: "Classifier") -> int:
    """Makes the last layer the identity, and returns its width.

    The "logits" of transformers are then the embeddings, wherever a family of models keeps that layer.
    """
    import torch

    layer = model.last_layer
    layer.out_features = width = layer.in_features
    layer.weight = torch.nn.Parameter(torch.eye(width))
    if layer.bias is not None:
        layer.bias = torch.nn.Parameter(torch.zeros(width))
    return width


def head_state(model: "Classifier") -> dict[str, Any]:
    """The weights that transformers has no place for."""
    elsewhere = ("network.", "output.") if model.ensemble else ("network.",)
    return {name: each for name, each in model.state_dict().items() if not name.startswith(elsewhere)}


def load_head(model: "Classifier", content: bytes) -> None:
    """Gives the model the weights in a head file. Raises `ValueError` if they are not its own."""
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        head = load(content)
    except SafetensorError as error:
        raise ValueError(f"its {HEAD} is damaged ({first_line(error)})") from error
    given, own = ({name: each.shape for name, each in state.items()} for state in (head, head_state(model)))
    if given != own:
        raise ValueError(f"its {HEAD} is another model's")
    model.load_state_dict(head, strict=False)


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
