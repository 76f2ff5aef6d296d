"""Deep Feature Reweighting: ERM's last layer is fitted anew, by L1 logistic regression on group-balanced samples of
the validation rows.

Departures from the paper: features are standardised by the validation rows, and C is chosen by both halves in
turn. The validation predictions that are reported also come from the other half, so they can be compared with
other methods'. A group below `data.groups.min_size` gives what rows it has, and does not decide the sample's size.
"""

import numpy as np
from pydantic import Field

from trainers.methods.base import TINY_GROUP, Evidence, TakesGroups, stratified_folds
from trainers.methods.last_layer import Embeddings, Head, LastLayerMethod, Refit, require_every_class

C_CHOICES = (1.0, 0.7, 0.3, 0.1, 0.07, 0.03, 0.01)


class DFR(LastLayerMethod, TakesGroups):
    name = "dfr"
    citation = "Kirichenko, Izmailov and Wilson (2023), Last Layer Re-Training is Sufficient"
    summary = "refits an ordinary model's last layer on validation rows, with groups balanced"
    needs = frozenset({"validation_groups", "min_size"})

    c: float | None = Field(default=None, gt=0)  # the inverse of the penalty; by default the best of C_CHOICES
    repeats: int = Field(default=20, ge=1, le=1000)  # balanced samples, whose fits are averaged

    def check(self, evidence: Evidence) -> None:
        require_every_class(evidence)

    def cautions(self, evidence: Evidence) -> list[str]:
        assert evidence.validation
        sizes = np.bincount(evidence.validation.groups)
        rows, small = sizes[sizes >= evidence.min_size].min(), (sizes < evidence.min_size).sum()
        found = []
        if small:
            found.append(
                f"it does not balance the validation groups below data.groups.min_size ({small:,} of {len(sizes):,})."
            )
        if rows < TINY_GROUP:
            found.append(
                f"it cuts every validation group to the smallest, n={rows}, which is too few rows to fit on. "
                "Raise data.groups.min_size, or add validation rows."
            )
        return found

    def refit(self, evidence: Evidence, head: Head, embeddings: Embeddings) -> Refit:
        assert evidence.validation
        features, rng = embeddings("validation", None).astype(np.float64), evidence.rng()
        labels, groups = evidence.validation.labels, evidence.validation.groups
        first_half = stratified_folds(groups, 2, rng) == 0
        large = np.bincount(groups) >= evidence.min_size

        def fitted(rows: np.ndarray | slice, c: float, repeats: int) -> Head:
            sizes = np.bincount(groups[rows], minlength=len(large))
            size = sizes[large & (sizes > 0)].min()
            return fit(features[rows], labels[rows], groups[rows], size, c, repeats, rng)

        def cross_fitted(c: float, repeats: int) -> np.ndarray:
            logits = np.empty((len(labels), len(head.bias)))
            for half in (first_half, ~first_half):
                logits[~half] = fitted(half, c, repeats).logits(features[~half])
            return logits

        def worst_group(c: float) -> float:
            right = cross_fitted(c, min(self.repeats, 3)).argmax(axis=1) == labels
            return float((np.bincount(groups, right) / np.bincount(groups))[large].min())

        c = self.c or max(C_CHOICES, key=worst_group)
        return Refit({1: fitted(slice(None), c, self.repeats)}, cross_fitted(c, self.repeats)[None])


def fit(
    features: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
    size: int,
    c: float,
    repeats: int,
    rng: np.random.Generator,
) -> Head:
    """Fits a last layer: the mean of L1 logistic regressions on `repeats` samples of up to `size` rows a group.

    Each class is fitted against the rest, as in liblinear. The head takes features that are not standardised.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(features)
    standard, members = scaler.transform(features), [np.flatnonzero(groups == group) for group in np.unique(groups)]
    classes = labels.max() + 1
    weight, bias = np.zeros((classes, features.shape[1])), np.zeros(classes)
    for _ in range(repeats):
        rows = np.concatenate([rng.choice(each, min(size, len(each)), replace=False) for each in members])
        for label in range(classes) if classes > 2 else [1]:
            model = LogisticRegression(C=c, l1_ratio=1, solver="liblinear", random_state=0)
            model.fit(standard[rows], labels[rows] == label)
            weight[label] += model.coef_[0] / repeats
            bias[label] += model.intercept_[0] / repeats
    weight /= scaler.scale_
    return Head(weight, bias - weight @ scaler.mean_)
