"""A model's family and head reach the stages' keys only where the first release's result was wrong."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from orchestrator import load_sweep, plan_sweep
from orchestrator.cluster.attachment import context_of
from orchestrator.execution.here import compute_here
from orchestrator.stages.infer import Infer
from orchestrator.stages.train import Predicts, Training
from trainers.errors import InputError
from trainers.models.building import load_tokenizer
from trainers.models.exported import Description, save_model

from ...tiny_models import WORDS, write_model

RELEASED = {"version", "prepare", "classes", "head", "dropout", "recipe", "seed", "label_noise", "objective", "loss"}
WORD_PAIRS = [f"{first} {second}" for first in WORDS.split()[4:] for second in WORDS.split()[4:9]]


@pytest.fixture
def planned(tmp_path, write_splits):
    def plan(classes, method="erm", **model):
        rows = [
            (f"{words} {'good' if i % 2 else 'bad'}", classes[i % 2], "xy"[i // 2 % 2])
            for i, words in enumerate(WORD_PAIRS)
        ]
        write_splits(tmp_path / "data", rows, rows, rows, header=("text", "label", "kind"))
        document = {
            "data": {"source": "data", "text": "text", "groups": {"columns": ["kind"]}},
            "model": {"name": str(tmp_path / "model"), "max_length": 16} | model,
            "train": {"epochs": 1, "lr": 1e-9, "precision": "fp32"},
            "methods": {method: {}},
            "seeds": [0],
        }
        (tmp_path / "sweep.yaml").write_text(json.dumps(document))
        return plan_sweep(load_sweep(tmp_path / "sweep.yaml"), tmp_path / "runs")

    return plan


def stages(plan, kind):
    return plan.graph.lineage(plan.sweep.trials[0]).all(kind)


def added(plan):
    """What each training's spec has beyond the first release's."""
    return [{key: value for key, value in each.spec.items() if key not in RELEASED} for each in stages(plan, Training)]


def computed(plan):
    """The trial's model and its test logits."""
    while missing := plan.missing(plan.sweep.trials[0]):
        compute_here(missing, context_of(plan), lambda stage: None)
    (final,) = stages(plan, Predicts)
    return final.model(0).load(context_of(plan)).eval(), plan.store.read_array(final.id, "logits-test")[0]


def stock_logits(folder, texts):
    network = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        return network(**transformers.AutoTokenizer.from_pretrained(folder)(texts, return_tensors="pt")).logits.numpy()


def test_the_same_rows_get_the_deployed_models_logits_however_their_labels_are_spelled(planned, tmp_path):
    folder = write_model(tmp_path / "model", labels=["ok", "abusive"])
    for classes, labels, new in [
        (["0", "1"], None, {}),
        (["OK", "Abusive"], None, {"head_rows": [1, 0]}),
        (["yes", "no"], {"yes": "ok"}, {"head_rows": [1, 0]}),
        (["clean", "rude"], {"clean": "ok"}, {}),
    ]:
        plan = planned(classes, labels=labels)
        assert added(plan) == [new]
        assert "head is kept" in plan.pretrained.notes[0]
        columns = [plan.corpus.classes.index(name) for name in classes]
        expected = stock_logits(folder, plan.corpus.splits["test"].texts[0])
        np.testing.assert_allclose(computed(plan)[1][:, columns], expected, atol=1e-4)


def test_first_models_and_judges_get_the_matched_head_and_attribute_classifiers_a_new_one(planned, tmp_path):
    write_model(tmp_path / "model", labels=["ok", "abusive"])
    for method, rows in {"jtt": [1, 0], "jtt_denoised": [1, 0], "ssa": "new"}.items():
        assert {str(each) for each in added(planned(["ok", "abusive"], method))} == {str({"head_rows": rows})}


@pytest.mark.parametrize(
    ("family", "head", "training", "embeddings"),
    [
        ("bert, told to pad on the left", "stock", False, False),
        ("xlm-r", "stock", False, True),
        ("xlm-r", "paper", False, False),
        ("xlnet", "stock", True, False),
        ("xlnet", "paper", False, False),
        ("opt", "stock", True, False),
        ("opt", "paper", True, False),
    ],
)
def test_only_what_the_release_misread_has_a_new_key(planned, tmp_path, family, head, training, embeddings):
    write_model(tmp_path / "model", family)
    plan = planned(["a", "b"], "jtt", head=head)
    assert added(plan) == [{"reads": "last token"} if training else {}]
    assert [set(each.spec) != {"version", "train", "split"} for each in stages(plan, Infer)] == [embeddings]
    if training:
        (first,) = stages(plan, Training)
        released = replace(first, spec={key: first.spec[key] for key in RELEASED & set(first.spec)})
        with pytest.raises(InputError, match="Run the sweep again"):
            released.untrained(context_of(plan))


def test_a_refitted_decoder_is_exported_with_the_logits_that_were_reported(planned, tmp_path):
    write_model(tmp_path / "model", "llama, padding on the left", initializer_range=0.02)
    plan = planned(["a", "b"], "dfr")
    (model, reported), test = computed(plan), plan.corpus.splits["test"]
    save_model(tmp_path, model, load_tokenizer(plan.pretrained), Description(["a", "b"], ["text"], "stock", 16, "none"))
    np.testing.assert_allclose(stock_logits(tmp_path, test.texts[0]), reported, atol=1e-3)
    assert (reported.argmax(axis=1) == test.truth.labels).all()


def test_the_head_is_matched_without_torch(tmp_path):
    script = (
        "import sys; from trainers.models.pretrained import *;"
        "print(locate(ModelSettings(name=sys.argv[1])).for_classes('ab').head.rows, 'torch' in sys.modules)"
    )
    folder = write_model(tmp_path, labels=["b", "a"])
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True) == "[1, 0] False\n"
