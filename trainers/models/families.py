"""Where each kind of model sums up a text, from its config.json alone, so that planning needs no torch."""

from collections.abc import Mapping
from typing import Any

# In these, every token sees the whole text. Any other type is taken for a decoder, in which only the last token
# does. That is safe for an encoder that is missing here, but adding one changes its trainings' keys.
_ENCODERS = """
    albert bert bert-generation big_bird bros camembert canine convbert data2vec-text deberta deberta-v2 distilbert
    electra ernie esm esmc eurobert flaubert fnet funnel gte ibert jina_embeddings_v3 layoutlm layoutlmv3 lilt
    longformer luke markuplm megatron-bert mobilebert modernbert modernvbert mpnet mra neomme nomic_bert nystromformer
    openai_privacy_filter reformer rembert roberta roberta-prelayernorm roc_bert roformer splinter squeezebert tapas
    ultrabert ultravbert xlm xlm-roberta xlm-roberta-xl xlnet xmod yoso
"""
# Their convolutions, pooling or approximate attention let padding reach the text, whatever the mask says.
_SEE_PADDING = ("canine", "convbert", "fnet", "funnel", "mobilebert", "mra", "nystromformer", "yoso")
# Their `classifier` has two layers. A one-layer `classifier` in their files belongs to some other task.
_TWO_LAYER_HEADS = """
    big_bird camembert convbert data2vec-text electra esm ibert longformer mpnet mra nystromformer roberta
    roberta-prelayernorm roformer xlm-roberta xlm-roberta-xl xmod yoso
"""
# Their stock head reads the first token's last state, and `stock_heads.py` can run it alone.
FIRST_TOKEN_HEADS = (
    "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra", "mpnet", "roberta", "xlm-roberta",
)  # fmt: skip


def is_decoder(config: Mapping[str, Any]) -> bool:
    """Whether a token sees only those before it."""
    if config.get("use_bidirectional_attention") is True or config.get("is_causal") is False:
        return False
    one_way = config.get("is_decoder") or config.get("causal") or config.get("attn_type") == "uni"
    return bool(one_way) or config.get("model_type") not in _ENCODERS.split()


def pads_left(config: Mapping[str, Any], head: str) -> bool:
    """Whether the head reads a batch's last column, as XLNet's own does, so that padding must come first."""
    return head == "stock" and config.get("model_type") == "xlnet" and config.get("summary_type", "last") == "last"


def reads_last_token(config: Mapping[str, Any], head: str) -> bool:
    return is_decoder(config) or pads_left(config, head)


def last_layer_names(config: Mapping[str, Any]) -> list[str]:
    """The names that the weight of the stock head's last layer can have in the model's files."""
    kind = config.get("model_type")
    names = ["classifier.out_proj", "classifier.linear_out", "score", "logits_proj", "sequence_summary.summary"]
    if kind == "xlnet":
        names = ["logits_proj"]
    elif kind in ("ctrl", "modernbert-decoder") or (kind in _ENCODERS.split() and kind not in _TWO_LAYER_HEADS.split()):
        names.append("classifier")
    return [f"{name}.weight" for name in names]


def first_release_misread_embeddings(config: Mapping[str, Any], head: str) -> bool:
    """Whether it stored right logits beside embeddings that were not the last layer's input for the whole row."""
    kind = config.get("model_type")
    late = kind == "eurobert" and config.get("classifier_pooling", "late") == "late"
    return head == "stock" and (late or kind in ("camembert", "jina_embeddings_v3", "xlm-roberta"))


def sees_padding(config: Mapping[str, Any]) -> bool:
    return config.get("model_type") in _SEE_PADDING
