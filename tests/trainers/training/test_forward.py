import numpy as np
import torch

from trainers.data.tokens import tokenize
from trainers.models.building import build_classifier, load_tokenizer
from trainers.training.batch import Pass
from trainers.training.distributed import ProcessGroup
from trainers.training.forward import Forward


def test_a_mixture_has_mixed_word_embeddings_either_rows_mask_and_the_heavier_rows_token_types(tiny):
    texts, model, tokenizer = (
        [["short", "a longer claim"], ["one", "and more evidence"]],
        build_classifier(tiny, 2, 0),
        load_tokenizer(tiny),
    )
    forward = Forward([model], tokenize(tokenizer, texts, 32), ProcessGroup(), bf16=False)
    ours, _ = forward(Pass(np.array([0, 0]), partners=np.array([1, 1]), shares=np.array([0.8, 0.3])))

    inputs = tokenizer(*texts, padding=True, return_tensors="pt")
    short, long = model.network.get_input_embeddings()(inputs["input_ids"])
    mixed = torch.stack([0.8 * short + 0.2 * long, 0.3 * short + 0.7 * long])
    expected = model.network(inputs_embeds=mixed, token_type_ids=inputs["token_type_ids"]).logits
    torch.testing.assert_close(ours, expected)
