"""Finds a pretrained model's files and names their content, without importing torch."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from trainers.errors import InputError, first_line
from trainers.models.exported import DESCRIPTION, ENCODER, HEAD, Export, read_description
from trainers.models.families import FIRST_TOKEN_HEADS, first_release_misread_embeddings, is_decoder, reads_last_token
from trainers.models.files import further_file, hash_files, lacking, needed_files, snapshot, weight_files
from trainers.models.heads import HeadMatch, HeadRows, StoredHead, match_head, stored_head
from trainers.models.pooling import Pooling, own_pooling
from trainers.models.tune import Tune, Written
from trainers.settings import Released, SettingError, Settings

# YAML reads the labels `true` and `false` as booleans.
_Label = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


class ModelSettings(Settings):
    name: str = Field(min_length=1)  # a Hub id or a folder
    revision: str | None = None  # a branch, tag or commit on the Hub
    max_length: int = Field(default=128, ge=8, le=32768)
    head: Literal["stock", "paper"] = "stock"
    dropout: float | None = Field(default=None, ge=0, lt=1)  # replaces every dropout rate of the model
    labels: Annotated[dict[_Label, _Label] | None, Released(None)] = None  # the file's label to a fine-tuned model's
    tune: Annotated[Written, BeforeValidator(lambda value: Tune.read(value).written), Released("all")] = "all"
    pooling: Annotated[Literal["stock"] | Pooling | None, BeforeValidator(_lower), Released(None)] = None

    @model_validator(mode="after")
    def _labels_need_the_stock_head(self) -> Self:
        if self.labels and self.head != "stock":
            raise SettingError("labels", "has no effect with `head: paper`, which is always new. Remove one of them.")
        if self.labels and self.pooling not in (None, "stock"):
            raise SettingError("labels", "has no effect with `pooling`, whose head is always new. Remove one of them.")
        return self

    def for_training(self) -> dict[str, Any]:
        """The settings that are in a training's key as they stand.

        `labels` and `pooling` are there by their effects. The rest are in the key of its tokens.
        """
        return self.keyed(self.model_dump(exclude={"name", "revision", "max_length", "labels", "pooling"}))


@dataclass(frozen=True)
class Pretrained:
    """A model's files, with the sweep's settings for it."""

    settings: ModelSettings
    folder: Path
    fingerprint: str  # the Hub commit, or a hash of the folder's files
    head: HeadMatch = field(default_factory=HeadMatch)  # set by `for_classes`
    pooling: Pooling | None = None  # in force. With None, the head reads the token that it was made for.
    export: Export | None = None  # if `export` wrote it

    @property
    def tune(self) -> Tune:
        return Tune.read(self.settings.tune)

    @property
    def has_stock_head(self) -> bool:
        """Whether it is trained as the sequence classifier that transformers makes of it."""
        return self.settings.head == "stock" and not self.pooling

    def files(self) -> list[Path]:
        return needed_files(self.folder)

    @property
    def notes(self) -> list[str]:
        """What became of a fine-tuned model's head, for the user."""
        return [self.head.note] if self.head.note else []

    @property
    def config(self) -> dict[str, Any]:
        return self._described[0]

    @property
    def head_size(self) -> int:
        """The outputs of the last layer in the files, or 0 if they have none."""
        stored = self._described[1]
        return len(stored.labels) if stored else 0

    @property
    def has_head_file(self) -> bool:
        return self.export is not None and self.export.about.has_head_file

    @property
    def trained_head(self) -> StoredHead | None:
        """The head with which it classifies, in the weights or in an export's head file."""
        if self.export and self.has_head_file:
            return StoredHead(self.export.about.classes, scores_texts=True, exclusive=True)
        return self._described[1]

    @property
    def head_file_hash(self) -> str | None:
        """The fingerprint leaves that file out."""
        return hashlib.sha256(self.export.head).hexdigest() if self.export and self.export.head else None

    @property
    def is_export(self) -> bool:
        return self._description.is_file()

    @property
    def exported_pooling(self) -> Pooling | None:
        """The pooling that an export was trained with, if its head is in a file of its own."""
        try:
            pooling: Pooling | None = json.loads(self._description.read_bytes()).get("pooling")
        except FileNotFoundError:
            return None
        except (OSError, ValueError, AttributeError) as error:
            raise InputError(f"model.name: {self._description} is not readable: {first_line(error)}") from error
        if pooling not in (None, *get_args(Pooling)):
            raise InputError(f"model.name: {self.settings.name} pools by {pooling!r:.40}. Upgrade robust-sweep.")
        return pooling

    @property
    def export_folder(self) -> Path:
        return self.folder.parent if self.folder.name == ENCODER else self.folder

    @property
    def _description(self) -> Path:
        return self.export_folder / DESCRIPTION

    def for_classes(self, classes: Sequence[str]) -> "Pretrained":
        """The same model, with its fine-tuned head, if it has one, matched to these classes."""
        if self.export and self.has_head_file:
            return self._from_export(self.export, classes)
        stored = self._described[1]
        if self.settings.labels and self.pooling:
            raise InputError(
                f"model.labels: {self.settings.name} gets a new head, on {self.pooling} pooling. Remove the key."
            )
        if self.has_stock_head:
            return replace(self, head=match_head(stored, classes, self.settings.labels))
        other = "`head: paper`" if self.settings.head == "paper" else f"one with {self.pooling} pooling"
        note = f"The model's fine-tuned head is not used, since {other} is always new."
        return replace(self, head=HeadMatch(note=note if stored else None))

    def keeping(self, match: HeadMatch) -> "Pretrained":
        """The same model with its trained head. One in a file is loaded only where its rows are named."""
        return replace(self, head=replace(match, rows=match.kept) if self.has_head_file else match)

    def _from_export(self, export: Export, classes: Sequence[str]) -> "Pretrained":
        """A training keeps a head that is in a file of its own only if that is linear, and `labels` asks for it."""
        about = export.about
        fits = about.head == "linear" and not about.ensemble and self.settings.head == "stock"
        fits = fits and export.head is not None and self.pooling == about.pooling
        if fits and self.settings.labels:
            return self.keeping(match_head(self.trained_head, classes, self.settings.labels))
        new = f", with {self.pooling} pooling" if self.pooling else ", without its pooling" * bool(about.pooling)
        note = f"The export's trained head is not used in training. Its other weights go on under a new head{new}."
        rows: HeadRows = "new" if self.has_stock_head and self.head_size == len(classes) else None
        return replace(self, head=HeadMatch(rows, note + " To keep it, map the classes in model.labels." * fits))

    def for_training(self, other_targets: int | None = None) -> dict[str, Any]:
        """The model's part of a training's spec. A model that learns `other_targets` has no use for a stored head.

        The entries beside the settings are there only where the first release, which lacked them, went wrong.
        """
        spec, rows = self.settings.for_training(), self.head.rows
        if other_targets is not None:
            rows = "new" if self.has_stock_head and self.head_size == other_targets else None
        if rows:
            spec["head_rows"] = rows
        if isinstance(rows, list) and self.has_head_file:
            spec["head_file"] = self.head_file_hash
        if reads_last_token(self.config, self.settings.head):
            spec["reads"] = "last token"
        return spec | ({"pooling": self.pooling} if self.pooling else {})

    def for_frozen_layers(self) -> dict[str, Any]:
        """What decides the frozen layers' outputs, beside the model's files and the tokens."""
        return {"below_top": self.tune.size} if self.tune.mode == "top" else {"for": self.pooling or self.settings.head}

    def require_readable(self, spec: dict[str, Any]) -> None:
        """Raises `InputError` for a stored training whose head read another token than this model's does now."""
        if reads_last_token(self.config, self.settings.head) and "reads" not in spec:
            raise InputError(
                f"An earlier release trained {self.settings.name} on the wrong token of each row, so these results "
                "are not valid. Run the sweep again."
            )

    def for_embeddings(self) -> dict[str, Any]:
        """What the spec of stored embeddings needs beside their training's key."""
        return {"embeddings": 2} if first_release_misread_embeddings(self.config, self.settings.head) else {}

    @cached_property
    def _described(self) -> tuple[dict[str, Any], StoredHead | None]:
        try:
            config = json.loads((self.folder / "config.json").read_bytes())
            return config, stored_head(config, weight_files(self.folder))
        except Exception as error:  # each file format has errors of its own
            raise InputError(f"model.name: {self.settings.name} does not load: {first_line(error)}") from error


def locate(settings: ModelSettings) -> Pretrained:
    """Downloads the model unless it is cached: a cached model causes no network traffic."""
    local = Path(settings.name).is_absolute()
    if local and settings.revision:
        raise InputError("model.revision has no effect on a model in a folder. Remove it.")
    folder = Path(settings.name) if local else snapshot(settings.name, settings.revision)
    if not folder.is_dir():
        raise InputError(f"model.name: there is no folder {folder}.")
    if (folder / DESCRIPTION).is_file() and (folder / ENCODER).is_dir():
        folder /= ENCODER
    if missing := lacking(folder):
        raise InputError(f"model.name: {settings.name} does not load: it has no {missing}.")
    pretrained = Pretrained(settings, folder, hash_files(folder) if local else folder.name)
    return replace(pretrained, pooling=_pooling(pretrained), export=_export(pretrained))


def _export(pretrained: Pretrained) -> Export | None:
    """A training needs neither the description nor the head file, so only `as_deployed` refuses a damaged export."""
    try:
        about, head = read_description(pretrained.export_folder), None
    except InputError:
        return None
    with suppress(Exception):  # the Hub's client raises those of its HTTP library too
        if about.has_head_file and (file := further_file(pretrained.settings.name, pretrained.export_folder, HEAD)):
            head = file.read_bytes()
    return Export(about, head)


def _pooling(pretrained: Pretrained) -> Pooling | None:
    """`tune: all` keeps the stock head that released sweep files have. So does a fine-tuned classifier.

    An export keeps the pooling that it was trained with, in any mode.
    """
    settings, mode = pretrained.settings, pretrained.tune.mode
    if settings.pooling not in (None, "stock"):
        return settings.pooling
    if not settings.pooling and (exported := pretrained.exported_pooling):
        return exported
    if mode == "all":
        return None
    if not (settings.pooling or pretrained.head_size):
        try:
            if own := own_pooling(lambda name: further_file(settings.name, pretrained.folder, name)):
                return own
        except Exception as error:  # the Hub's client raises those of its HTTP library too
            raise InputError(
                f"model.pooling: that of {settings.name} is not known: {first_line(error)}. "
                "Set it to mean, max, first or last."
            ) from error
    config = pretrained.config
    if (
        mode != "head"
        or settings.head == "paper"
        or config.get("model_type") in FIRST_TOKEN_HEADS
        or is_decoder(config)
    ):
        return None
    if settings.pooling or settings.labels:
        raise InputError(
            f"model.tune: the stock head of {settings.name} cannot be trained apart from its other layers. "
            f"Use `{{top: 1}}`, or remove model.{'pooling' if settings.pooling else 'labels'} to get a new linear head."
        )
    return "mean"
