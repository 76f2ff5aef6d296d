"""`data.ood`: test sets from another distribution, and the ones that are known by name."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from trainers.data import pins
from trainers.data.group_settings import GroupSettings
from trainers.errors import nearest
from trainers.settings import Names, SettingError, Settings

_REVIEWS = {"text": "Text", "label": "Sentiment"}

OOD_PRESETS: dict[str, dict[str, Any]] = {
    "hans": {
        "source": pins.HANS.url,
        "label": "gold_label",
        "labels": {"non-entailment": ["neutral", "contradiction"]},
    },
    "wanli": {"source": "alisawuffles/WANLI", "revision": "61c95318fd71c55b6ba355d76253254615f387ec", "label": "gold"},
    "snli": {"source": "stanfordnlp/snli", "revision": "cdb5c3d5eed6ead6e5a341c8e56e669bb666725b", "label": "label"},
    "anli_r3": {
        "source": "facebook/anli",
        "revision": "8e4813d81f46d313dac7892e1c28076917cfcdf9",
        "split": "test_r3",
        "label": "label",
    },
    "sentiment140": {
        "source": "stanfordnlp/sentiment140",
        "revision": "refs/convert/parquet",  # the Hub's own conversion; the main branch has only a script
        "text": "text",
        "label": "sentiment",
        "labels": {"0": "negative", "2": [], "4": "positive"},
    },
    "semeval": {
        "source": "cardiffnlp/tweet_eval",
        "revision": "b3a375baf0f409c77e6bc7aa35102b7b3534f8be",
        "subset": "sentiment",
        "text": "text",
        "label": "label",
        "labels": {"neutral": []},
    },
    "yelp": {  # its classes are named 1 and 2
        "source": "fancyzhx/yelp_polarity",
        "revision": "bbf1c97a1f0cf005e5aded43839fd814654a1557",
        "text": "text",
        "label": "label",
        "labels": {"1": "negative", "2": "positive"},
    },
    "imdb": {
        "source": "stanfordnlp/imdb",
        "revision": "e6281661ce1c48d982bc483cf8a173c1bbeb5d31",
        "text": "text",
        "label": "label",
        "labels": {"neg": "negative", "pos": "positive"},
    },
    "imdb_contrast": {"source": pins.IMDB_CONTRAST.url, **_REVIEWS},
    "imdb_cad": {"source": pins.IMDB_CAD.url, **_REVIEWS},
}


def _label_map(labels: Any) -> Any:
    if not isinstance(labels, dict):
        return labels
    return {_spelled(value): [] if classes is None else classes for value, classes in labels.items()}


def _spelled(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class OodSet(Settings):
    """The settings of one out-of-distribution test set."""

    preset: str | None = None
    source: str = Field(min_length=1)  # a file, a URL or a Hub id
    subset: str | None = None  # these three are for a Hub id
    split: str | None = None
    revision: str | None = None
    text: Names | None = None  # by default, the columns of the sweep's own data
    label: str | None = None
    # From this set's label to the class, or classes, that count as right. No class drops the rows.
    labels: Annotated[dict[str, Names], BeforeValidator(_label_map)] = Field(default_factory=dict)
    groups: GroupSettings | None = None  # by this set's own columns; by default, its labels are its groups
    cluster: str | None = None  # a column whose rows belong together, such as a template's

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, block: Any) -> Any:
        if not isinstance(block, dict) or block.get("preset") is None:
            return block
        name = str(block["preset"]).lower()
        if name not in OOD_PRESETS:
            raise SettingError("preset", f"unknown set {name!r}. {nearest(name, OOD_PRESETS)}")
        defaults = OOD_PRESETS[name]
        if "source" in block and block["source"] != defaults["source"]:
            defaults = {key: value for key, value in defaults.items() if key not in ("subset", "split", "revision")}
        return {**defaults, **{key: value for key, value in block.items() if value is not None}, "preset": name}

    @model_validator(mode="after")
    def _has_something_to_group_by(self) -> Self:
        if self.groups and not self.groups.with_label and not self.groups.source_columns():
            raise SettingError("groups", "with_label: false needs something else to group by, such as columns.")
        return self

    def other_columns(self) -> list[str]:
        """The columns that it must have beside its text and its label."""
        return [*(self.groups.source_columns() if self.groups else ()), *filter(None, [self.cluster])]


def _sets(value: Any) -> Any:
    """Spells out the short forms: a list of known names, and a path in place of a block."""
    if isinstance(value, str | list):
        value = {str(name): {} for name in ([value] if isinstance(value, str) else value)}
    if not isinstance(value, dict):
        return value
    sets = {}
    for name, block in value.items():
        if not re.fullmatch(r"\w[\w-]{0,39}", str(name)) or str(name).lower() in ("train", "validation", "test"):
            raise ValueError(
                f"{name!r} cannot name a set. Write NAME: FILE, with up to 40 letters, digits, _ and - in NAME, "
                "and not train, validation or test."
            )
        block = {"source": block} if isinstance(block, str) else {} if block is None else block
        sets[str(name)] = {"preset": name, **block} if isinstance(block, dict) and "source" not in block else block
    return sets


OodSets = Annotated[dict[str, OodSet], BeforeValidator(_sets)]
