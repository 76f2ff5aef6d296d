"""Tiny random models of each family, with tokenizers that add, pad and type their tokens as the real ones do."""

from typing import NamedTuple

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from trainers.models.pretrained import ModelSettings, locate

WORDS = "<s> <pad> </s> <unk> a good bad film is not one to see no what we would like very dull"
VOCABULARY = {word: place for place, word in enumerate(WORDS.split())}
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}


class Family(NamedTuple):
    model_type: str
    template: str  # of a single text
    config: dict
    tokenizer: dict


FAMILIES = {
    "bert": Family("bert", "<s> $A </s>", {}, {"types": True}),
    "bert, told to pad on the left": Family("bert", "<s> $A </s>", {}, {"padding_side": "left"}),
    "distilbert": Family("distilbert", "<s> $A </s>", {"hidden_dim": 16}, {}),
    "roberta": Family("roberta", "<s> $A </s>", {}, {}),
    "xlm-r": Family("xlm-roberta", "<s> $A </s>", {}, {}),
    "deberta-v3": Family(
        "deberta-v2",
        "<s> $A </s>",
        {"relative_attention": True, "position_biased_input": False, "pos_att_type": ["p2c", "c2p"]}
        | {"position_buckets": 8, "share_att_key": True, "pooler_hidden_size": 16},
        {"types": True},
    ),
    "modernbert": Family("modernbert", "<s> $A </s>", {"classifier_pooling": "mean", "local_attention": 4}, {}),
    "convbert": Family("convbert", "<s> $A </s>", {"embedding_size": 16}, {"types": True}),
    "xlnet": Family("xlnet", "$A </s> <s>:2", {"d_head": 8, "d_inner": 16}, {"types": True, "padding_side": "left"}),
    "gpt-2, with no pad token": Family("gpt2", "$A", {"pad_token_id": None}, {"pad_token": None}),
    "llama, padding on the left": Family("llama", "<s> $A", {"pad_token_id": None}, {"padding_side": "left"}),
    "llama, ending in its pad token": Family("llama", "<s> $A </s>", {"pad_token_id": 2}, {"pad_token": "</s>"}),
    "opt": Family("opt", "</s> $A", {"word_embed_proj_dim": 8, "ffn_dim": 16}, {}),
}


def write_model(folder, family="bert", labels=None, kind=None, **changed):
    """A classifier with these `labels`, or else a model with no head, unless `kind` names another class."""
    model_type, template, own, options = FAMILIES[family]
    settings = SIZES | {"vocab_size": len(VOCABULARY), "pad_token_id": 1, "initializer_range": 0.3} | own | changed
    if labels:
        settings |= {"id2label": dict(enumerate(labels))}
    torch.manual_seed(0)
    kind = kind or (transformers.AutoModelForSequenceClassification if labels else transformers.AutoModel)
    kind.from_config(transformers.AutoConfig.for_model(model_type, **settings)).save_pretrained(folder)

    backend = Tokenizer(models.WordLevel(VOCABULARY, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    pair = template.replace("$A", "$A </s> $B:1")
    backend.post_processor = processors.TemplateProcessing(template, pair, [("<s>", 0), ("</s>", 2)])
    options = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"} | options
    names = ["input_ids", "attention_mask", *["token_type_ids"] * options.pop("types", False)]
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=names, **options)
    tokenizer.save_pretrained(folder)
    return folder


def located(folder, **settings):
    return locate(ModelSettings(name=str(folder), **{"max_length": 16, "dropout": 0} | settings))


def give_prototypes(model, heads, classes=3):
    """Puts a random ensemble in the place of a classifier's last layer."""
    model.use_prototypes(heads, classes)
    for values in model.ensemble.buffers():
        values.uniform_(0.5, 2)
    model.ensemble.centre *= 0.1
    model.ensemble.prototypes = torch.nn.functional.normalize(torch.randn_like(model.ensemble.prototypes), dim=2)
