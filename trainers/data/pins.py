"""The files that presets download, each at one commit and, where its hash is on public record, with that."""

from dataclasses import dataclass

_GITHUB = "https://raw.githubusercontent.com"
_HUB = "https://huggingface.co/datasets"


@dataclass(frozen=True)
class Pin:
    template: str  # a URL, with {} for the revision
    branch: str  # which earlier releases followed
    commit: str
    sha256: str | None = None

    @property
    def url(self) -> str:
        return self.template.format(self.commit)

    @property
    def branch_url(self) -> str:
        return self.template.format(self.branch)


SST2_TRAIN = Pin(
    _HUB + "/stanfordnlp/sst2/resolve/{}/data/train-00000-of-00001.parquet",
    "main",
    "8d51e7e4887a4caaa95b3fbebbf53c0490b58bbb",
    "c7921283b75a42e685f50edecb96798607ea0fcbfd0739ee8975f22c12d55f09",
)
SST2_VALIDATION = Pin(
    _HUB + "/stanfordnlp/sst2/resolve/{}/data/validation-00000-of-00001.parquet",
    "main",
    SST2_TRAIN.commit,
    "fb00fe008f6828f86ba2beda8415a4cf5da0c884f21c5f238c87131b5aa19529",
)
SST2_TEST = Pin(_HUB + "/SetFit/sst2/resolve/{}/test.jsonl", "main", "00ea8ccb7a54b4e3780a3e51aa3f80361ff849c0")
CIVIL_COMMENTS = Pin(
    _HUB + "/shlomihod/civil-comments-wilds/resolve/{}/all_data_with_identities.csv",
    "main",
    "3fbfeca80bad0f3aec37e72fa07eff222b6e752f",
    "403e638c83a225d738a937ff98b61fd0631e30f710d57928c7766d413526b77f",
)
SAGAWA_SPLITS = Pin(
    _GITHUB + "/kohpangwei/group_DRO/{}/dataset_metadata/multinli/metadata_random.csv",
    "master",
    "cbbc1c5b06844e46b87e264326b56056d2a437d1",
)
HANS = Pin(
    _GITHUB + "/tommccoy1/hans/{}/heuristics_evaluation_set.txt",
    "master",
    "7299f6f657089ce06a0f98e7e81f8d0f5b7741ce",
    "c55b62feef9913070e88f38938dc2492018c945ac81f70139346472494124e79",
)
IMDB_CONTRAST = Pin(
    _GITHUB + "/allenai/contrast-sets/{}/IMDb/data/test_contrast.tsv",
    "main",
    "e2b87316ba7b30093bc9ffbc340e6550cab79f67",
)
IMDB_CAD = Pin(
    _GITHUB + "/acmi-lab/counterfactually-augmented-data/{}/sentiment/new/test.tsv",
    "master",
    "6f232a1d2a11462a30ce08fb4825b734ab30828e",
)

PINS = {
    pin.url: pin
    for pin in (SST2_TRAIN, SST2_VALIDATION, SST2_TEST, CIVIL_COMMENTS, SAGAWA_SPLITS, HANS, IMDB_CONTRAST, IMDB_CAD)
}
