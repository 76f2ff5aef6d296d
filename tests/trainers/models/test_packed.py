import math
from functools import partial

import peft
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from trainers.models.building import build_classifier
from trainers.models.packed import first_token, mean_token, packs, states_before


@pytest.fixture(scope="module")
def model(tiny):
    return build_classifier(tiny, 3, 0)


def batch(lengths):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    generator = torch.Generator().manual_seed(0)
    ids, types = (torch.randint(high, mask.shape, generator=generator) * mask for high in (30_000, 2))
    return {"input_ids": ids + mask, "token_type_ids": types, "attention_mask": mask.long()}


@settings(max_examples=15)
@given(st.lists(st.integers(1, 130), min_size=1, max_size=6), st.sampled_from(["ids", "no types", "embeddings"]))
def test_packing_gives_the_stock_models_logits_and_gradients(model, lengths, kind):
    def run(forward):
        inputs = batch(lengths)
        if kind == "embeddings":
            inputs["inputs_embeds"] = model.network.get_input_embeddings()(inputs.pop("input_ids"))
        if kind == "no types":
            del inputs["token_type_ids"]
        logits = forward(inputs)
        loss = torch.nn.functional.cross_entropy(logits, torch.arange(len(lengths)) % 3, reduction="sum")
        return logits, torch.autograd.grad(loss, list(model.parameters()))

    stock = run(lambda inputs: model.network(**inputs).logits)
    torch.testing.assert_close(run(lambda inputs: model(inputs)[0]), stock, atol=2e-5, rtol=1e-3)


def test_bf16_stays_near_fp32(model):
    inputs = batch([5, 32, 33, 128])
    with torch.autocast("cpu", dtype=torch.bfloat16):
        rounded = first_token(model.network.bert, inputs)
    exact = model.network.bert(**inputs).last_hidden_state[:, 0]
    assert 1e-3 < (rounded - exact).abs().max() < 0.15  # fp32 itself would be within 1e-5


def test_every_dropout_of_the_stock_encoder_acts(model):
    bert, inputs = model.network.bert.train(), batch([5, 40])
    without = first_token(bert, inputs)
    dropouts = [module for module in bert.modules() if isinstance(module, torch.nn.Dropout)]
    assert len(dropouts) == 1 + 2 * 3  # after the embeddings, and three in each layer
    assert first_token(bert, inputs).equal(without)
    for module in dropouts:
        module.p = 0.5
        dropped = first_token(bert, inputs)
        module.p = 0.0
        assert not torch.allclose(dropped, without)


FAMILIES = ["bert", "distilbert", "roberta", "xlm-roberta", "camembert"]
PAD = 1


def encoder_of(family, **changed):
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "vocab_size": 12}
    sizes |= {"hidden_dim" if family == "distilbert" else "intermediate_size": 24}
    config = transformers.AutoConfig.for_model(family, **sizes, pad_token_id=PAD, initializer_range=0.3, **changed)
    torch.manual_seed(0)
    encoder = transformers.AutoModel.from_config(config).eval()
    for weight in encoder.parameters():
        if weight.ndim == 1:  # biases start at 0, which would hide a lost one
            weight.data += torch.randn_like(weight) / 5
    return encoder


def small_batch(encoder, lengths):
    """One token in twelve is the padding token, also inside a text."""
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    generator = torch.Generator().manual_seed(0)
    ids, types = (torch.randint(high, mask.shape, generator=generator) for high in (12, 2))
    inputs = {"input_ids": ids.masked_fill(~mask, PAD), "attention_mask": mask.long()}
    return inputs | ({} if encoder.config.model_type == "distilbert" else {"token_type_ids": types})


def stock_summary(encoder, inputs, summary):
    states, mask = encoder(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
    return states[:, 0] if summary is first_token else (states * mask).sum(dim=1) / mask.sum(dim=1)


def with_gradients(encoder, outputs):
    loss = (outputs * torch.linspace(-1, 1, outputs.numel()).view_as(outputs)).sum()
    weights = [each for name, each in encoder.named_parameters() if each.requires_grad and "pooler" not in name]
    return outputs, [each.to_dense() for each in torch.autograd.grad(loss, weights)]


def assert_stock(encoder, ours, stock):
    torch.testing.assert_close(with_gradients(encoder, ours), with_gradients(encoder, stock), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("summary", [first_token, mean_token])
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=6)
@given(lengths=st.lists(st.integers(1, 70), min_size=1, max_size=9), embedded=st.booleans())
def test_every_family_has_the_stock_outputs_and_gradients(family, summary, lengths, embedded):
    def inputs():
        given = small_batch(encoder, lengths)
        if embedded:
            given["inputs_embeds"] = encoder.get_input_embeddings()(given.pop("input_ids"))
        return given

    encoder = encoder_of(family)
    assert packs(encoder, inputs())
    stock = stock_summary(encoder, inputs(), summary)
    assert_stock(encoder, summary(encoder, inputs()), stock)
    with torch.inference_mode():
        torch.testing.assert_close(summary(encoder, inputs()), stock, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("split", [0, 1, 2, 3])
@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
def test_the_upper_layers_go_on_from_the_lower_layers_states(family, split):
    encoder = encoder_of(family)
    inputs = small_batch(encoder, [7, 40, 1, 33])
    mask = inputs["attention_mask"]
    with torch.no_grad():
        states = states_before(encoder, inputs, split)
        stock = encoder(**inputs, output_hidden_states=True).hidden_states[split]
    torch.testing.assert_close(states, stock * mask[..., None], atol=1e-4, rtol=1e-3)

    encoder.requires_grad_(False)
    upper = (encoder.transformer if family == "distilbert" else encoder.encoder).layer[split:].requires_grad_()
    for summary in (first_token, mean_token):
        ours = summary(encoder, {"states": states, "attention_mask": mask}, split)
        if upper:
            assert_stock(encoder, ours, stock_summary(encoder, inputs, summary))
        else:
            torch.testing.assert_close(ours, stock_summary(encoder, inputs, summary), atol=1e-4, rtol=1e-3)


def with_lora(encoder, targets="all-linear", **settings):
    config = peft.LoraConfig(r=2, lora_alpha=6, target_modules=targets, init_lora_weights=False, **settings)
    return peft.inject_adapter_in_model(config, encoder).eval()


@pytest.mark.parametrize("summary", [first_token, mean_token])
@pytest.mark.parametrize(
    ("family", "targets"), [("bert", ["query", "value"]), *((family, "all-linear") for family in FAMILIES[:4])]
)
def test_lora_has_pefts_outputs_and_gradients(family, targets, summary):
    encoder = with_lora(encoder_of(family), targets)
    inputs = small_batch(encoder, [70, 40, 1, 33])
    assert packs(encoder, inputs)
    assert_stock(encoder, summary(encoder, inputs), stock_summary(encoder, inputs, summary))


@pytest.mark.parametrize("settings", [{"lora_dropout": 0.1}, {"use_dora": True}, {"lora_bias": True}])
def test_other_kinds_of_adapter_are_not_packed(settings):
    assert not packs(with_lora(encoder_of("bert"), **settings), {"attention_mask": torch.ones(1, 1)})


@pytest.mark.parametrize("summary", [first_token, mean_token])
def test_the_gradient_under_dropout_is_the_slope_of_the_output(summary):
    """The stock model would drop other units, so the reference is a finite difference."""
    encoder = encoder_of("bert", hidden_dropout_prob=0.3, attention_probs_dropout_prob=0.3).double().train()
    inputs = small_batch(encoder, [7, 40, 1, 33])
    words = encoder.get_input_embeddings()(inputs.pop("input_ids")).detach().requires_grad_()

    def output(words):
        with torch.random.fork_rng():
            return summary(encoder, inputs | {"inputs_embeds": words})

    assert torch.autograd.gradcheck(output, words, fast_mode=True)


def test_the_first_token_alone_drops_attention_as_the_whole_layer_does(monkeypatch):
    """Both are given a mask that drops every fourth key, after which a row's shares no longer add up to 1."""

    def every_fourth(shape, dtype, module):
        return (1.5 * (torch.arange(math.prod(shape)) % 4 > 0)).to(dtype).view(*shape) if module.p else None

    for module in ("attention", "dropout"):
        monkeypatch.setattr(f"trainers.models.{module}.draw_mask", every_fourth)
    encoder = encoder_of("bert", hidden_dropout_prob=0.0).train()
    inputs = small_batch(encoder, [7, 40, 1, 33])
    assert_stock(encoder, first_token(encoder, inputs), states_before(encoder, inputs, 3)[:, 0])


@pytest.mark.parametrize("lora", [False, True])
def test_gradients_under_bf16_are_as_near_to_fp32_as_the_stock_models(tiny, lora):
    encoder, inputs = build_classifier(tiny, 3, 0).network.bert, batch([5, 32, 33, 128, 70])
    encoder = with_lora(encoder) if lora else encoder

    def gradient(run, bf16):
        with torch.autocast("cpu", enabled=bf16):
            outputs = run()
        return torch.cat([each.flatten() for each in with_gradients(encoder, outputs)[1]])

    stock, ours = partial(stock_summary, encoder, inputs, first_token), partial(first_token, encoder, inputs)
    exact = gradient(stock, False)
    assert (gradient(ours, True) - exact).norm() < 2 * (gradient(stock, True) - exact).norm() < 0.2 * exact.norm()


def test_a_later_start_needs_states():
    encoder = encoder_of("bert")
    with pytest.raises(ValueError, match="to start at layer 1"):
        first_token(encoder, small_batch(encoder, [3]), 1)


def test_decoders_and_other_encoders_are_not_packed():
    inputs = {"attention_mask": torch.ones(1, 1)}
    assert not packs(encoder_of("roberta", is_decoder=True), inputs)
    assert not packs(encoder_of("electra"), inputs)
