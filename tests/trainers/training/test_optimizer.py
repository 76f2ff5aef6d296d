"""Stepping only the used rows of the word embeddings, against torch's own optimizers on the whole model."""

import pytest
import torch

from trainers.data.tokens import tokenize
from trainers.models.building import build_classifier, load_tokenizer
from trainers.training.inference import model_inputs
from trainers.training.optimizer import Optimizer
from trainers.training.recipe import Recipe


@pytest.mark.parametrize("sparse", [True, False])  # under DDP, the table's gradient is dense
@pytest.mark.parametrize(("name", "decay"), [("adamw", 0), ("adamw", 0.1), ("sgd", 0)])
def test_the_weights_and_the_saved_state_are_torchs(tiny, name, decay, sparse):
    tokens = tokenize(load_tokenizer(tiny), [["a good film", "bad", "so very dull", "not bad at all"]], 16)
    ours, theirs = (build_classifier(tiny, 2, 0) for _ in range(2))
    recipe = Recipe(optimizer=name, lr=0.01, weight_decay=decay, clip_norm=0.5)
    optimizer = Optimizer([ours], recipe, tokens, ours.word_tables())
    groups = [
        {"params": [each for each in theirs.parameters() if each.ndim > 1], "weight_decay": decay},
        {"params": [each for each in theirs.parameters() if each.ndim == 1], "weight_decay": 0},
    ]
    stock = torch.optim.SGD(groups, 0.01, 0.9) if name == "sgd" else torch.optim.AdamW(groups, 0.01, fused=True)

    for step, rows in enumerate([[0, 1], [2], [3, 0], [1]]):
        if step == 2:  # resumes, as from a checkpoint
            saved, ours = optimizer.state_dict(), build_classifier(tiny, 2, 0)
            optimizer = Optimizer([ours], recipe, tokens, ours.word_tables())
            torch.testing.assert_close(saved["state"], stock.state_dict()["state"], rtol=1e-4, atol=1e-9)
            ours.load_state_dict(theirs.state_dict())
            optimizer.load_state_dict(saved)
        assert ours.network.get_input_embeddings().sparse
        ours.network.get_input_embeddings().sparse = sparse
        ours(model_inputs(tokens, torch.tensor(rows).numpy(), torch.device("cpu")))[0][:, 0].sum().backward()
        ours.network.get_input_embeddings().sparse = True
        for own, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            other.grad = own.grad.to_dense().clone()  # Adam would magnify the rounding of a second pass
        optimizer.step(0.01)
        assert torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5) > 0.5
        stock.step()
        stock.zero_grad()
        torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=1e-6)


def test_a_table_gives_dense_gradients_again_once_its_optimizer_is_gone(tiny):
    model = build_classifier(tiny, 2, 0)
    optimizer = Optimizer([model], Recipe(), tokenize(load_tokenizer(tiny), [["good"]], 16), model.word_tables())
    assert model.network.get_input_embeddings().sparse
    del optimizer
    assert not model.network.get_input_embeddings().sparse
