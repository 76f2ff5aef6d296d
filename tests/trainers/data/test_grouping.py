"""The groups that a sweep makes of its own findings."""

import numpy as np

from detection.slices.fields import Fields
from trainers.data.finding_settings import FindingSettings
from trainers.data.found_groups import grouping_by
from trainers.data.grouping import Grouping
from trainers.metrics.truth import GroundTruth, Slicing

CLASSES = ["no", "yes", "maybe"]
TRAIN = [("not so", 0)] * 60 + [("so", 0)] * 40 + [("not so", 1)] * 20 + [("so", 1)] * 80
TRAIN += [("not so", 2)] * 3 + [("so", 2)] * 50
VALIDATION = [("not so", 1)] * 4 + [("so", 1)] * 12 + [("not so", 2)]


def grouped(*findings):
    texts, labels = zip(*TRAIN, *VALIDATION, strict=True)
    findings = [FindingSettings(label=label, column="text", words=[word]) for label, word in findings]
    return grouping_by(findings, Fields({"text": texts}), np.array(labels), CLASSES, len(TRAIN))


def test_a_cue_divides_every_class_in_which_it_has_enough_training_rows():
    found = grouped(("yes", "not"))
    assert list(zip(found.names, found.sizes("train"), found.sizes("validation"), strict=True)) == [
        ("no, other rows", 40, 0),
        ("no with “not” in text", 60, 0),
        ("yes, other rows", 80, 12),
        ("yes with “not” in text", 20, 4),
        ("maybe", 53, 1),
    ]
    assert found.attributes.tolist() == [int("not" in text) for text, _ in TRAIN + VALIDATION]


def test_findings_that_divide_no_class_give_no_groups():
    assert grouped() is None
    assert grouped(("maybe", "not"), ("yes", "absent")) is None


def test_the_validation_truth_keeps_nothing_of_the_given_groups_and_lets_no_tiny_found_group_decide():
    labels = np.array([label for _, label in VALIDATION])
    ids = np.arange(len(labels)) % 2
    given = GroundTruth(
        labels,
        ids,
        ["x", "y"],
        np.ones(2),
        overlapping=np.eye(2, dtype=bool)[ids],
        positive=1,
        slices=(Slicing("segment", ["x", "y"], ids),),
    )
    truth = grouped(("yes", "not")).truth(given)
    assert (truth.sizes.tolist(), truth.deciding.tolist()) == ([0, 0, 12, 4, 1], [2])
    assert (truth.overlapping, truth.slices, truth.positive) == (None, (), 1)
    assert Grouping.of_classes(labels, CLASSES, 0).truth(given).deciding.tolist() == [1, 2]
