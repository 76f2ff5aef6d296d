"""The content of `results.json`, as typed objects. Fields are declared in the order of the file's keys."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from orchestrator.config.selection import Selection
from orchestrator.results.json_record import JsonRecord, Number, Pair
from orchestrator.results.metric_records import Metrics
from orchestrator.results.repair_records import RepairRecord
from orchestrator.stats.comparison import Comparison

Status = Literal["finished", "pruned", "failed"]
Fault = Literal["one_class", "flat_loss", "still_rising"]  # of a training that finished

REFERENCE = "(TF-IDF)"  # the reference's name among the methods, none of which can have brackets


class FlagCounts(JsonRecord):
    """How many training rows a method flagged: in all, by class and by group."""

    n: int
    classes: dict[str, int]
    groups: dict[str, int]


class DetectorRecord(JsonRecord):
    """How well a detector of wrong labels did. Settings that the method derived from it follow as further keys."""

    name: str
    estimated_noise: Number | None
    removed: Number
    clean_minority_removed: Number | None
    auroc: Number | None
    error_set_auroc: Number | None
    precision: Number | None
    recall: Number | None

    def figures(self) -> dict[str, float]:
        """Every number that is defined, by name, with the derived settings."""
        return {name: value for name, value in self if isinstance(value, int | float)}


class TrialStages(JsonRecord):
    """The keys of the stages that came before a trial's final training."""

    embeddings: str | None
    distances: str | None
    detect: str | None


class ModelBlock(JsonRecord):
    name: str
    head: Literal["stock", "paper"]
    max_length: int


class ModelRecord(ModelBlock):
    """A model that was trained from. Its other settings follow as further keys."""

    revision: str  # the Hub commit, or a hash of the folder's files


class TrialRecord(JsonRecord):
    """One point of one method, on one seed."""

    method: str  # its key in the sweep file
    params: dict[str, Any]  # the settings that tell the method's points apart
    seed: int
    label_noise: Number
    entry: str  # the method, with the level of label noise if the sweep has several
    status: Status
    error: str | None
    selected: bool
    pruned: bool
    settings: dict[str, Any]  # all that were in force, by dotted key
    training: str | None  # the key of the final stage
    stages: TrialStages
    checkpoint: int | None  # the chosen epoch, counted from 1
    mlflow_run_id: str | None
    predictions: dict[str, str]  # paths by split, relative to the sweep's folder
    metrics: dict[str, Metrics]  # by split or out-of-distribution set; empty unless the trial finished
    detection: dict[str, FlagCounts]  # by flag
    detector: DetectorRecord | None = None
    fold: int | None = None  # under `data.folds`; None in the record that pools the folds
    selected_in_fold: bool = False
    fault: Fault | None = None  # under `data.folds`, only in the folds' own records
    model: ModelRecord | None = None  # only where the model is an axis, or untouched: see `Results.model_of`
    repair: RepairRecord | None = None  # only of `debias`

    @model_validator(mode="after")
    def _finished_with_metrics(self) -> Self:
        if self.status == "finished" and not {"validation", "test"} <= self.metrics.keys():
            raise ValueError("a finished trial lacks its metrics")
        return self

    @property
    def validation(self) -> Metrics:
        return self.metrics["validation"]

    @property
    def test(self) -> Metrics:
        return self.metrics["test"]


class SearchRange(JsonRecord):
    """The interval in which a setting was searched."""

    range: Pair
    log: bool = False


class MethodRecord(JsonRecord):
    """What a method was given, from `Sweep.protocol`."""

    method: str  # its registered name, where the sweep file's key may be the user's own
    citation: str | None
    group_labels: str
    grid_points: int  # at each level of label noise, whether listed or proposed by a searcher
    ranges: dict[str, SearchRange] = Field(default_factory=dict)  # by setting
    summary: str | None = None  # a plug-in's own line on what it does
    found_groups: list[str] = Field(default_factory=list)  # the sources of those that it took, if it took any

    @model_serializer(mode="wrap")
    def _without_empty_keys(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialize(self).items() if key not in ("ranges", "found_groups") or value}


class ComparisonRecord(JsonRecord, Comparison):
    """A comparison with the baseline, at one level of label noise."""

    label_noise: Number


class SplitSizes(JsonRecord):
    train: int
    validation: int
    test: int


class TokenizerChecks(JsonRecord):
    """How well one of several models reads the texts."""

    revision: str
    max_length: int
    truncated: dict[str, float]
    unknown_tokens: dict[str, float]


class Checks(JsonRecord):
    """What in the data could make the figures mislead."""

    leaks: dict[str, int]  # by scored split: rows whose text an earlier split has
    ungrouped: dict[str, SplitSizes]  # by class: rows in none of the overlapping groups
    truncated: dict[str, float]  # by group: the share of texts that are cut
    unknown_tokens: dict[str, float]  # by group: the share of a text's tokens that the tokenizer lacks
    tokenizers: list[TokenizerChecks] = Field(default_factory=list)  # if several. The shares above are their highest.

    def of(self, revision: str, max_length: int) -> "Checks | TokenizerChecks":
        """The shares of the model that has this revision and length."""
        return next(
            (each for each in self.tokenizers if (each.revision, each.max_length) == (revision, max_length)), self
        )


class FoldRecord(JsonRecord):
    """One fold of a cross-validation. Its figures are in the trials that have its number."""

    fold: int  # counted from 1
    groups: dict[str, SplitSizes]
    rows: dict[str, str]  # paths by split, relative to the sweep's folder
    selected: dict[str, dict[str, Any]]  # the point that its own validation rows chose, by entry
    checks: Checks


class Folds(JsonRecord):
    """The folds of `data.folds`."""

    count: int
    each: list[FoldRecord]


class DiscoveryRecord(JsonRecord):
    """Where one trial fails on validation rows. The keys of `findings.json` follow, without its paths and row lists."""

    key: str  # a hash of all that the search read
    method: str
    seed: int
    label_noise: Number
    findings: list[dict[str, Any]]


class FoundSizes(JsonRecord):
    train: int
    validation: int


class FoundGroups(JsonRecord):
    """The groups that one source found, with no group label and no test row."""

    source: Literal["discovered", "xrm"]
    label_noise: Number
    fold: int | None = None
    key: str  # of the stage that has each row's group
    model: str  # with `seed` and `train`: the training that they come from
    seed: int
    train: dict[str, Any]
    methods: list[str]  # that took them
    selects: bool  # whether they are those of `select.groups`, and so of every validation figure
    groups: dict[str, FoundSizes]
    findings: list[dict[str, Any]]  # of the search, as a groups file holds them
    fallback: str | None  # why the groups are the classes


class ReferenceGap(JsonRecord):
    """A method's test figure minus the reference's, with its 95% interval."""

    method: str
    metric: str
    difference: Number
    interval: Pair


class ReferenceRecord(JsonRecord):
    """TF-IDF with logistic regression, at one level of label noise."""

    label_noise: Number
    c: list[Number]  # the inverse penalty that validation rows chose, by fold
    rows: list[int]  # that it was fitted on, by fold
    metrics: dict[str, Metrics]  # by split or out-of-distribution set; under `data.folds`, without validation
    gaps: list[ReferenceGap]  # of ordinary training, and of the best method on validation rows


class StageCounts(JsonRecord):
    """What the last run did."""

    computed: int
    reused: int
    trainings: int  # of those computed


class GroupsBlock(JsonRecord):
    min_size: int


class DataBlock(JsonRecord):
    source: str | dict[str, str] = ""
    text: list[str]
    label: str
    normalize: str
    binarize: Any
    distractor: Any = None
    groups: GroupsBlock
    label_noise: list[Number]


class SearchBlock(JsonRecord):
    prune: bool = False
    algorithm: str = "grid"


class RecordedSettings(JsonRecord):
    """The keys of a recorded sweep file that reports and commands read. Unlike `load_sweep`, it opens no file."""

    data: DataBlock
    model: ModelBlock  # of several, the first
    seeds: list[int]
    select: dict[str, Any]
    search: SearchBlock = SearchBlock()


def ordinary_training(methods: Mapping[str, str], baseline: str) -> str | None:
    """The key whose registered name is `erm`. Of several, the baseline, or else the first."""
    return next((label for label in (baseline, *methods) if methods.get(label) == "erm"), None)


class Results(JsonRecord):
    """All that a sweep found."""

    format: int
    name: str
    sweep: dict[str, Any]  # the resolved sweep file, as it is; `settings` is its typed view
    versions: dict[str, str]
    model_revision: str  # of several models, the first's
    mlflow_run_id: str | None
    classes: list[str]
    groups: dict[str, SplitSizes]
    records: dict[str, int]  # by split: how many records its source has
    rows: dict[str, str]  # paths by split, relative to the sweep's folder
    ood: dict[str, int]  # the rows of each out-of-distribution set
    methods: dict[str, MethodRecord]
    stages: StageCounts
    trials: list[TrialRecord]
    baseline: str
    selected: dict[str, dict[str, Any]]  # the chosen point's params, by entry
    comparisons: list[ComparisonRecord]
    warnings: list[str]
    checks: Checks | None = None  # the first release wrote none
    positive: str | None = None  # the class that error rates and a threshold refer to
    against_erm: list[ComparisonRecord] = Field(default_factory=list)  # empty in the results of earlier releases
    folds: Folds | None = None
    discovery: DiscoveryRecord | None = None  # only where the groups are the classes
    reference: list[ReferenceRecord] = Field(default_factory=list)  # empty in the results of earlier releases
    models: list[ModelRecord] = Field(default_factory=list)  # only where the model is an axis
    found_groups: list[FoundGroups] = Field(default_factory=list)  # only where some were asked for

    @model_validator(mode="after")
    def _sweep_is_readable(self) -> Self:
        _ = self.settings
        return self

    @property
    def settings(self) -> RecordedSettings:
        return RecordedSettings.from_json(self.sweep | ({"model": self.models[0].to_json()} if self.models else {}))

    def model_of(self, trial: TrialRecord) -> ModelRecord:
        return trial.model or ModelRecord.from_json(self.sweep["model"] | {"revision": self.model_revision})

    @property
    def revisions(self) -> str:
        """The model's revision or, of several, each one's with its name."""
        named = dict.fromkeys(f"{model.revision} ({model.name})" for model in self.models)
        return ", ".join(named) or self.model_revision

    @property
    def selection(self) -> Selection:
        return Selection(**{key: value for key, value in self.settings.select.items() if key in Selection.model_fields})

    @property
    def cluster_column(self) -> str | None:
        """The column whose rows belong together, if the sweep named one."""
        data = self.sweep["data"]
        column: str | None = data.get("cluster") or data.get("split", {}).get("by")
        return column

    @property
    def erm(self) -> str | None:
        """The sweep file's key for ordinary training, if it has that method."""
        return ordinary_training({label: each.method for label, each in self.methods.items()}, self.baseline)

    def is_untouched(self, label: str) -> bool:
        """Whether this key of the sweep file is the given model as it stands."""
        return self.methods[label].method == "untouched"

    @property
    def incumbent(self) -> str | None:
        """What a user has without a robust method: the untouched model if that is the baseline, or else `erm`."""
        return self.baseline if self.is_untouched(self.baseline) else self.erm

    def with_run_ids(self, own: str | None, of_trials: Iterable[str | None]) -> Self:
        trials = [trial.replace(mlflow_run_id=each) for trial, each in zip(self.trials, of_trials, strict=True)]
        return self.replace(mlflow_run_id=own, trials=trials)

    def without_run_ids(self) -> Self:
        return self.with_run_ids(None, [None] * len(self.trials))
