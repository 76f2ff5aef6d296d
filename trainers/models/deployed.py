"""A sweep's model as it is deployed: with its own trained head, whatever the sweep would train. It needs no torch."""

from dataclasses import replace

from trainers.data.corpus import Corpus
from trainers.errors import InputError, listed
from trainers.models.exported import HEAD, read_description
from trainers.models.families import is_decoder
from trainers.models.heads import HeadMatch, match_head
from trainers.models.pretrained import ModelSettings, Pretrained


def as_deployed(pretrained: Pretrained, corpus: Corpus, normalize: str) -> Pretrained:
    """Raises `InputError` for a model that has no trained head for just these classes, or reads other texts."""
    given, export = pretrained.settings, pretrained.export
    if pretrained.is_export and export is None:
        read_description(pretrained.export_folder)  # raises the reason
    match = _own_head(pretrained, corpus.classes)
    settings = ModelSettings(name=given.name, revision=given.revision, max_length=given.max_length)
    if export is None:
        return replace(pretrained, settings=settings, head=match, pooling=None)

    about, columns = export.about, len(corpus.splits["test"].texts)
    if len(about.text) != columns:
        raise InputError(f"{given.name} reads {listed(about.text)}. Name as many columns in data.text.")
    if about.normalize != normalize:
        raise InputError(f"{given.name} reads its texts under data.normalize: {about.normalize}. Set that.")
    if about.rule and match.kept:
        positive = corpus.classes[match.kept.index(about.rule.positive)]
        if positive != corpus.positive:
            raise InputError(f"{given.name} predicts {positive!r} from a threshold. Name that class in data.positive.")
    if about.head == "paper" and not (about.pooling or about.last_token) and is_decoder(pretrained.config):
        raise InputError(f"an earlier release put the head of {given.name} on the wrong token. Train it again.")
    own = {"max_length": about.max_length, "head": "paper" if about.head == "paper" else "stock"}
    return replace(pretrained, settings=settings.model_copy(update=own), pooling=about.pooling).keeping(match)


def _own_head(pretrained: Pretrained, classes: list[str]) -> HeadMatch:
    name, stored, export = pretrained.settings.name, pretrained.trained_head, pretrained.export
    if stored is None or not stored.scores_texts:
        raise InputError(
            f"{name} has no trained head that classifies texts, so it cannot be used untouched. "
            "Set model.name to a fine-tuned classifier or an export."
        )
    if export and export.about.has_head_file and export.head is None:
        raise InputError(f"{name} has lost {HEAD}, which holds the model's trained head. Copy the whole folder.")
    other_way = "`robust-sweep evaluate` scores it, and the other methods can train from it."
    if len(stored.labels) == 1 or not stored.exclusive:
        raise InputError(f"{name} gives scores or tags, and does not choose one of several classes. {other_way}")
    if len(stored.labels) != len(classes):
        raise InputError(
            f"{name} has the classes {listed(stored.labels)}, and the data has {listed(classes)}. "
            f"Untouched, it needs one of its own for each of the data's, and no more. {other_way}"
        )
    if not (match := match_head(stored, classes, pretrained.settings.labels)).kept:
        raise InputError(
            f"the labels of {name} ({listed(stored.labels)}) are not the data's ({listed(classes)}). "
            "Map each of the data's to one of the model's in model.labels."
        )
    return match
