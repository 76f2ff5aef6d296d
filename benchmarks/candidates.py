"""Every detector that was tried for `jtt_denoised`, with the models that they need, trained in this process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from scipy.special import log_softmax

from detection.detectors import Finding, by_distance, cross_fit
from detection.error_set import error_set
from detection.fan_out import sharded_distances
from detection.noise import estimate_noise, wrong_chances
from orchestrator.config.grid import GridPoint
from trainers.data.corpus import Corpus
from trainers.data.planting import noisy_labels
from trainers.data.tokens import Tokens, tokenize
from trainers.methods.base import Evidence
from trainers.methods.jtt_denoised import JTTDenoised
from trainers.metrics.accuracy import measure
from trainers.models.building import build_classifier, load_tokenizer
from trainers.models.classifiers import Classifier
from trainers.models.pretrained import Pretrained
from trainers.training.distributed import ProcessGroup
from trainers.training.inference import infer, predict
from trainers.training.loop import TrainingTask, train
from trainers.training.objective import Objective
from trainers.training.recipe import Recipe

VOTERS = 3  # identification models, each of its own seed
LOOKS = 4  # at the margins, evenly spaced over a training
NEIGHBOURS = 20


@dataclass(frozen=True)
class Lab:
    """One seed of a sweep's `jtt_denoised`. It never reads the test split."""

    corpus: Corpus
    pretrained: Pretrained
    point: GridPoint
    seed: int

    @cached_property
    def labels(self) -> np.ndarray:
        return noisy_labels(self.corpus.splits["train"].truth.labels, len(self.corpus.classes), self.point.label_noise)

    @cached_property
    def tokens(self) -> dict[str, Tokens]:
        tokenizer, length = load_tokenizer(self.pretrained), self.pretrained.settings.max_length
        return {name: tokenize(tokenizer, self.corpus.splits[name].texts, length) for name in ("train", "validation")}

    def trained(self, objective: Objective, recipe: Recipe, looks: int = 1) -> Iterator[Classifier]:
        model, done = build_classifier(self.pretrained, len(self.corpus.classes), self.seed), 0
        task = TrainingTask(
            tokens=self.tokens["train"], labels=self.labels, objective=objective, recipe=recipe, seed=self.seed
        )
        for report in train(model, task, ProcessGroup.alone()):
            if report.step * looks // report.steps > done:
                done += 1
                yield model

    def outputs(self, objective: Objective, recipe: Recipe, looks: int = 1) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training rows' logits and embeddings."""
        rows, models = np.arange(len(self.labels)), self.trained(objective, recipe, looks)
        return [infer(model, self.tokens["train"], rows, recipe, ProcessGroup.alone()) for model in models]

    @cached_property
    def first(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.point.identify
        return self.outputs(Objective.uniform(len(self.labels)), self.point.identify)[0]

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.labels, [self.first[0]], seed=self.seed)

    @cached_property
    def judges(self) -> tuple[np.ndarray, np.ndarray]:
        """Their logits, and the rows that each has not seen."""
        unseen, recipe = JTTDenoised().unseen(self.evidence), JTTDenoised().judge_recipe(self.point.train)
        return np.array([self.outputs(Objective.only(~fold), recipe)[0][0] for fold in unseen]), unseen

    @property
    def held_out(self) -> np.ndarray:
        logits, unseen = self.judges
        return np.asarray(logits[unseen.argmax(axis=0), np.arange(len(self.labels))])

    def worst_group(self, objective: Objective) -> float:
        """Its accuracy on validation, after the final training."""
        (model,) = self.trained(objective, self.point.train)
        logits = predict(model, self.tokens["validation"], self.point.train, ProcessGroup.alone())
        return float(measure(logits.argmax(axis=1), self.corpus.splits["validation"].truth)["worst_group_accuracy"])


def findings(lab: Lab) -> Iterator[Finding]:
    """All but the distance rules get `cross_fit`'s way of estimating a cut, so that only the signal differs."""
    labels, classes = lab.labels, np.eye(len(lab.corpus.classes))

    def estimated(name: str, logits: np.ndarray) -> Finding:
        logs = log_softmax(logits.astype(np.float64), axis=1)
        noise = estimate_noise(logs, labels)
        return Finding(name, -logs[np.arange(len(labels)), labels], wrong_chances(logs, labels, noise.rate), noise)

    logits, embeddings = lab.first
    distances, errors = sharded_distances([lambda: (embeddings, labels)]), error_set(logits, labels)
    yield by_distance(distances, labels, "released", 5, 0.001).within(errors)
    yield by_distance(distances, labels, "paper", 5, 0.001).within(errors)
    yield by_distance(distances, labels, "quantile", 5, 0.05).within(errors)
    yield estimated("first model's loss", logits)
    voters = [logits, *(replace(lab, seed=lab.seed + 1000 * each).first[0] for each in range(1, VOTERS))]
    yield estimated("agreement of seeds", np.log(0.5 + sum(classes[each.argmax(axis=1)] for each in voters)))

    looks = lab.outputs(Objective.uniform(len(labels)), JTTDenoised().judge_recipe(lab.point.train), LOOKS)
    yield estimated("trained model's loss", looks[-1][0])
    yield estimated("margins over training", np.mean([each for each, _ in looks], axis=0))
    yield estimated("neighbours' labels", np.log(0.5 + classes[labels][_neighbours(looks[-1][1])].sum(axis=1)))
    yield estimated("out-of-fold confidence", lab.held_out)
    yield cross_fit(*lab.judges, labels)


def _neighbours(embeddings: np.ndarray) -> np.ndarray:
    """By cosine, without the nearest, which is the row itself."""
    unit = torch.nn.functional.normalize(torch.from_numpy(embeddings - embeddings.mean(axis=0)))
    return torch.cat([(part @ unit.T).topk(NEIGHBOURS + 1).indices[:, 1:] for part in unit.split(512)]).numpy()
