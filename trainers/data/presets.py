"""Ready-made defaults for the `data` block."""

from dataclasses import dataclass, field
from typing import Any

from trainers.data import pins

# The preprocessing of Schuster, Fisch and Barzilay (2021), which JTT-m uses. It is not pinned.
_SCHUSTER = "https://github.com/TalSchuster/talschuster.github.io/raw/master/static/vitaminc_baselines"


@dataclass(frozen=True)
class Preset:
    """The settings that a known data set needs."""

    defaults: dict[str, Any]  # with no `source`, the rows are generated
    aliases: dict[str, str] = field(default_factory=dict)  # another name under which a column may be found
    # Where the validation file is a copy of the test file, this share of the training rows replaces it.
    holdout: float = 0.0
    layout: dict[str, Any] = field(default_factory=dict)  # more defaults, which suit only the preset's own source


_CLAIMS = {"text": ["claim", "evidence"], "groups": {"negation": "claim"}}
# GLUE hides its test labels, so the test split comes from a copy of the original corpus.
_SST2 = {
    "source": {"train": pins.SST2_TRAIN.url, "validation": pins.SST2_VALIDATION.url, "test": pins.SST2_TEST.url},
    "text": "sentence",
}
_IDENTITIES = ["male", "female", "LGBTQ", "christian", "muslim", "other_religions", "black", "white"]

PRESETS = {
    "synthetic": Preset(_CLAIMS),
    "fever": Preset({**_CLAIMS, "source": f"{_SCHUSTER}/fever.zip", "normalize": "fever"}),
    "multinli": Preset(
        {
            "source": f"{_SCHUSTER}/mnli.zip",
            "text": ["hypothesis", "premise"],
            "groups": {"negation": "hypothesis"},
            "normalize": "fever",
        },
        aliases={"hypothesis": "claim", "premise": "evidence"},
        holdout=0.025,
    ),
    "multinli_sagawa": Preset(
        {
            "source": "nyu-mll/multi_nli",
            "text": ["premise", "hypothesis"],
            "groups": {"negation": "hypothesis", "negation_words": "sagawa"},
        },
        layout={
            "revision": "da70db2af9d09693783c3320c4249840212ee221",
            "splits": {"validation": "validation_matched", "test": "validation_mismatched"},
            "split_file": pins.SAGAWA_SPLITS.url,
        },
    ),
    "sst2": Preset(_SST2, aliases={"sentence": "text"}),
    "biased_sst": Preset({**_SST2, "distractor": {}}, aliases={"sentence": "text"}),
    "civilcomments": Preset(
        {
            "source": pins.CIVIL_COMMENTS.url,
            "split_column": "split",
            "text": "comment_text",
            "label": "toxicity",
            "binarize": ["toxicity", "identity_any"],
            "groups": {"columns": "identity_any", "overlapping": _IDENTITIES},
        }
    ),
}
