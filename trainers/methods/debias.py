"""Debiasing: a bias model learns only a shortcut, and the final model is trained on what that leaves unexplained.

The result is ERM's where the bias model finds no shortcut, or where the repair costs more validation accuracy than
`budget`. The bias models are in `debias_models.py`, and the losses in `debias_losses.py`.
"""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator

from trainers.errors import InputError
from trainers.methods import debias_losses as losses
from trainers.methods.base import Evidence, Need, TakesGroups, Weighting, stratified_folds
from trainers.methods.last_layer import Embeddings, Head, Refit
from trainers.settings import Names, OneValue, SettingError
from trainers.training.objective import Objective
from trainers.training.recipe import Recipe

SHALLOW_EPOCHS = 5
SPENT = 0.7  # the share of the budget within which the last layer's adjustment tries to stay
RESAMPLED = 0.5  # the share of the bias that `mixed` removes by resampling

# The settings that only some bias models read, and those that only some losses read.
BIAS_SETTINGS = {
    "strike": "words",
    "add": "words",
    "max_words": "words",
    "screen": "words",
    "column": "partial",
    "shallow_rows": "shallow",
    "groups": "groups",
}
_LOSS_SETTINGS = {"strength": ("mixed", "poe", "resample"), "gamma": ("focal",)}


class Debias(TakesGroups):
    model_config = ConfigDict(serialize_by_alias=True)

    name = "debias"
    citation = "robust-sweep, after Karimi Mahabadi et al. (2020) and Utama et al. (2020)"
    summary = "finds a shortcut and trains it out of an ordinary model"
    first_settings = ("bias", "loss", "shallow_rows")

    bias: Literal["words", "groups", "partial", "shallow"] = "words"
    loss_name: losses.LossName = Field(default="mixed", alias="loss")  # `loss` is also a hook of every method
    budget: float = Field(default=0.05, ge=0, le=1)  # the validation accuracy that the repair may cost
    strike: Annotated[Names, OneValue] = Field(default_factory=list, max_length=1000)  # never a shortcut
    add: Annotated[Names, OneValue] = Field(default_factory=list, max_length=100)  # always one
    max_words: int = Field(default=20, ge=0, le=100)
    screen: bool = True  # or else every word that predicts the label is a shortcut
    column: str | None = None  # of a pair; by default the one that predicts the label best
    shallow_rows: int = Field(default=2000, ge=1)
    strength: float = Field(default=1.0, gt=0, le=10)  # the power of the bias model's probabilities
    start: Literal["erm", "pretrained"] = "erm"  # the weights that the repair starts from
    calibrate: bool = True  # whether validation rows then adjust the last layer
    gamma: float = Field(default=2.0, gt=0, le=10)

    @field_validator("strike", "add")
    @classmethod
    def _distinct_words(cls, words: list[str]) -> list[str]:
        if not all(word.strip() for word in words):
            raise ValueError("holds a blank word.")
        return list(dict.fromkeys(word.strip() for word in words))

    @model_validator(mode="after")
    def _settings_suit_each_other(self) -> Self:
        if given := [key for key in self._unread() if key in self.model_fields_set]:
            cause = f"bias: {self.bias}" if given[0] in BIAS_SETTINGS else f"loss: {self.loss_name}"
            raise SettingError(given[0], f"has no effect with {cause}. Remove it, or set it to null.")
        if both := {word.casefold() for word in self.add} & {word.casefold() for word in self.strike}:
            raise SettingError("add", f"{min(both)!r:.80} is in `strike` too. Remove it from one.")
        return self

    def _unread(self) -> list[str]:
        of_other_models = [key for key, bias in BIAS_SETTINGS.items() if bias != self.bias]
        return of_other_models + [key for key, names in _LOSS_SETTINGS.items() if self.loss_name not in names]

    def effective_settings(self) -> dict[str, object]:
        settings = super().effective_settings().items()
        return {key: "auto" if value is None else value for key, value in settings if key not in self._unread()}

    def needs_in_force(self) -> frozenset[Need]:
        return frozenset({"groups", "validation_groups"} if self.bias == "groups" else {"validation_labels"})

    def stage_names(self) -> tuple[str, ...]:
        infers = ("infer",) if self.bias == "shallow" or self.loss_name == "confidence" else ()
        repair = ("repair", "calibrate") if self.calibrate else ("repair",)
        return "prepare", "encode", "identify", *infers, "bias", "detect", *repair, "keep_or_undo", "score"

    def check(self, evidence: Evidence) -> None:
        if len(evidence.labels) < 2:
            raise InputError("scores each training row by a model of the others, so it needs two or more.")

    def cautions(self, evidence: Evidence) -> list[str]:
        return []  # a small group's counts are smoothed

    def first_models(self, evidence: Evidence) -> list[Objective]:
        """ERM's model, which is the fallback and the teacher, and then any shallow ones."""
        samples = self.shallow_samples(evidence) if self.bias == "shallow" else []
        return [Objective.uniform(len(evidence.labels)), *map(Objective.only, samples)]

    def first_model_recipe(self, index: int, identify: Recipe, train: Recipe) -> Recipe:
        return train.model_copy(update={"epochs": float(SHALLOW_EPOCHS)}) if index else train

    def shallow_samples(self, evidence: Evidence) -> list[np.ndarray]:
        """Two masks with no row in common, so that every row has a shallow model that has not seen it."""
        parts = max(2, round(len(evidence.labels) / self.shallow_rows))
        folds = stratified_folds(evidence.labels, parts, evidence.rng())
        return [folds == 0, folds == 1]

    def weigh(self, evidence: Evidence) -> Weighting:
        log_bias, labels = evidence.log_bias, evidence.labels
        if log_bias is None:
            return Weighting(Objective.uniform(len(labels)))
        match self.loss_name:
            case "mixed":
                objective = losses.mixed(log_bias, labels, self.strength, RESAMPLED)
            case "poe":
                objective = losses.product_of_experts(log_bias, self.strength)
            case "focal" | "reweight":
                objective = losses.focal(log_bias, labels, self.gamma if self.loss_name == "focal" else 1)
            case "resample":
                objective = losses.resampling(log_bias, labels, self.strength)
            case "confidence":
                objective = losses.confidence_regularisation(log_bias, labels, evidence.logits)
        return Weighting(objective, {"counter_examples": counter_examples(log_bias, labels, labels)})

    def refit(self, evidence: Evidence, head: Head, embeddings: Embeddings) -> Refit:
        from detection.bias import calibration

        assert evidence.validation and evidence.validation_log_bias is not None and evidence.early_logits is not None
        labels, log_bias = evidence.validation.labels, evidence.validation_log_bias.astype(np.float64)
        features = embeddings("validation", None).astype(np.float64)
        shortcut = Head(*calibration.shortcut_layer(features, log_bias))
        cells = calibration.cells(log_bias, _shares(evidence.labels, len(head.bias)), labels)
        least = min(0.0, 1 - self.strength)  # what a strength above 1 removed too much may come back
        floor = (evidence.early_logits.argmax(axis=1) == labels).mean() - SPENT * self.budget
        logits, along = head.logits(features), shortcut.logits(features)
        for price in calibration.PRICES:
            amount, shifts = calibration.adjustments(logits, along, labels, cells, price, least)
            if ((logits - amount * along + shifts).argmax(axis=1) == labels).mean() >= floor:
                break
        return Refit({1: Head(head.weight - amount * shortcut.weight, head.bias - amount * shortcut.bias + shifts)})


def counter_examples(log_bias: np.ndarray, labels: np.ndarray, training_labels: np.ndarray) -> np.ndarray:
    """A mask of the rows whose label the shortcut makes less than half as likely as it usually is."""
    shares = _shares(training_labels, log_bias.shape[1])
    return np.asarray(np.exp(log_bias[np.arange(len(labels)), labels]) < shares[labels] / 2)


def _shares(labels: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(labels, minlength=classes) / len(labels)
