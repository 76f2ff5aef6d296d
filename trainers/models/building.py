"""Loads a pretrained model's files as a classifier that is ready to train, and its tokenizer."""

from typing import Any

import torch
from torch import nn
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from trainers.errors import listed
from trainers.models.classifiers import Classifier, PaperClassifier, PooledClassifier, StockClassifier, draw
from trainers.models.exported import Export, load_head
from trainers.models.families import is_decoder
from trainers.models.heads import HeadRows
from trainers.models.pretrained import Pretrained

HEAD_DROPOUT = 0.1


def build_classifier(pretrained: Pretrained, classes: int, seed: int, head_rows: HeadRows = None) -> Classifier:
    """The pretrained model with a head for `classes`, frozen as `model.tune` says. What is new is drawn from `seed`."""
    model = with_head(pretrained, classes, seed, head_rows)
    model.freeze(pretrained.tune)
    return model


def with_head(pretrained: Pretrained, classes: int, seed: int, head_rows: HeadRows, whole: bool = False) -> Classifier:
    """The same, with nothing frozen yet. With `whole`, it raises `ValueError` rather than draw any weight."""
    settings, config = pretrained.settings, _config(pretrained)
    # The stored head is loaded whole, so that its rows can be chosen.
    config.num_labels = (isinstance(head_rows, list) and pretrained.head_size) or classes
    if settings.dropout is not None:
        for name, value in config.to_dict().items():
            if ("dropout" in name or name.endswith("_pdrop")) and isinstance(value, float):
                setattr(config, name, settings.dropout)
    if is_decoder(config.to_dict()):
        text = config.get_text_config()
        text.pad_token_id, text.use_cache = load_tokenizer(pretrained).pad_token_id, False

    torch.manual_seed(seed)
    loader = AutoModelForSequenceClassification if pretrained.has_stock_head else AutoModel
    network, report = loader.from_pretrained(
        pretrained.folder,
        config=config,
        dtype=torch.float32,
        ignore_mismatched_sizes=True,  # the files may hold a head for other classes
        output_loading_info=True,
        trust_remote_code=False,
    )
    drawn = [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]
    _require_pretrained_encoder(network, drawn)
    if whole and drawn:
        raise ValueError(f"its weights lack {listed(sorted(drawn), most=2)}")
    dropout = HEAD_DROPOUT if settings.dropout is None else settings.dropout
    if isinstance(head_rows, list) and pretrained.export and pretrained.has_head_file:
        model = exported_classifier(network, pretrained.export, dropout)
        if model.ensemble:
            model.ensemble.prototypes = model.ensemble.prototypes[:, head_rows]
        else:
            _choose_rows(model.last_layer, head_rows)
        return model
    if settings.head == "paper":
        return PaperClassifier(network, classes, dropout, pretrained.pooling)
    if pretrained.pooling:
        return PooledClassifier(network, classes, dropout, pretrained.pooling)
    model = StockClassifier(network)
    if head_rows == "new":
        draw(model.last_layer)
        return model
    # The plan was made from the files alone, and has told the user whether the head is kept.
    layer = next(name for name, module in network.named_modules() if module is model.last_layer)
    if (f"{layer}.weight" not in drawn) != (pretrained.head_size == config.num_labels):
        raise ValueError(f"its head does not fit its config.json, at {layer!r}")
    if head_rows:
        _choose_rows(model.last_layer, head_rows)
        network.config.num_labels = network.num_labels = classes
    return model


def exported_classifier(network: Any, export: Export, dropout: float = 0.0) -> Classifier:
    """An export's network under the head that it was exported with. Raises `ValueError` for a wrong head file."""
    about, classes = export.about, len(export.about.classes)
    model: Classifier
    if about.head == "stock":
        model = StockClassifier(network)
    elif about.head == "linear" and about.pooling:
        model = PooledClassifier(network, classes, dropout, about.pooling)
    else:
        model = PaperClassifier(network, classes, dropout, about.pooling)
    if about.ensemble:
        model.use_prototypes(about.ensemble, classes)
    if about.has_head_file:
        load_head(model, export.head or b"")
    return model


def load_tokenizer(pretrained: Pretrained) -> Any:
    """The model's tokenizer. A decoder's is given the padding token by which its stock head finds a row's end."""
    tokenizer, config = AutoTokenizer.from_pretrained(pretrained.folder, trust_remote_code=False), _config(pretrained)
    if is_decoder(config.to_dict()):
        text = config.get_text_config()
        known = range(min(len(tokenizer), text.vocab_size))
        choices = getattr(text, "pad_token_id", None), tokenizer.pad_token_id, tokenizer.eos_token_id
        tokenizer.pad_token_id = next((each for each in (*choices, tokenizer.unk_token_id) if each in known), None)
    return tokenizer


def _config(pretrained: Pretrained) -> Any:
    return AutoConfig.from_pretrained(pretrained.folder, trust_remote_code=False)


def _choose_rows(layer: nn.Linear, rows: list[int]) -> None:
    for name, values in list(layer.named_parameters()):
        setattr(layer, name, nn.Parameter(values.detach()[rows]))
    layer.out_features = len(rows)


def _require_pretrained_encoder(network: Any, drawn: list[str]) -> None:
    """transformers draws at random whatever the files lack, which is right only for the head."""
    prefix = "" if network.base_model is network else f"{network.base_model_prefix}."
    if encoder := sorted(key for key in drawn if key.startswith(prefix) and "pooler" not in key):
        raise ValueError(f"its weights do not fit its config.json, at {listed(encoder, most=2)}")
