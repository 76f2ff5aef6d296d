"""Matches a file's labels with the classes of one or two models: by name, or as `--map` says, and never by a guess."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trainers.data.positive import positive_class
from trainers.data.spelling import fold
from trainers.errors import InputError, listed, nearest

OTHER = "(other)"  # the class of answers that are no label of the file
_ONE_WAY = {"0": "1", "false": "true", "no": "yes", "negative": "positive"}
_OPPOSITES = _ONE_WAY | {yes: no for no, yes in _ONE_WAY.items()}

Pair = tuple[str, str]  # a file's label, and a model's
Links = list[list[str]]  # for each class of a model, the folded labels that it stands for


class Side(NamedTuple):
    """The classes in which a model, or a column of predictions, answers."""

    name: str
    classes: list[str]
    complete: bool  # false for a column, which shows only the classes that were predicted
    positive: str | None = None
    yes_or_no: bool = False  # then the first class is whatever the second is not
    places: Sequence[str] = ()  # where a column first has each class


@dataclass(frozen=True)
class Matching:
    """The classes that are scored: the file's, and then any that only a model has."""

    classes: list[str]
    of_labels: np.ndarray  # for each of the file's labels, its class
    of_sides: list[np.ndarray]  # and for each class of each model
    positive: int | None


def readings(given: str | Pair) -> list[Pair]:
    """The ways to read one `--map`, of which there are several if a label holds an equals sign."""
    if not isinstance(given, str):
        return [given]
    ways = [(given[:place], given[place + 1 :]) for place, sign in enumerate(given) if sign == "="]
    if not (ways := [way for way in ways if all(side.strip() for side in way)]):
        raise InputError(f"--map {given[:60]!r}: write FILE_LABEL=MODEL_LABEL, as in spam=LABEL_1.")
    return ways


def match_labels(
    labels: list[str],
    sides: Sequence[Side],
    given: Sequence[str | Pair],
    positive: str | None,
    unknown_is_wrong: bool,
    notes: list[str],
) -> Matching:
    """Labels that share a class of a model become one class. Raises `InputError` with the `--map` that is needed."""
    pairs = [_pair(each, labels, sides) for each in given]
    names = {fold(label): label for label in labels}
    links = [_links(side, names, pairs) for side in sides]
    _add_absent_labels(names, pairs, sides, links)
    for side, own in zip(sides, links, strict=True):
        _check(side, own, labels, positive, unknown_is_wrong)

    answered = {fold(name) for side in sides for name in side.classes}
    for label, name in pairs:
        if fold(name) not in answered or fold(label) not in names:
            cause = f"no row has the label {label!r}" if fold(name) in answered else f"no prediction is {name!r}"
            notes.append(f"--map {shlex.quote(f'{label}={name}')} has no effect, as {cause}.")

    members = {key: [key] for key in names}  # of each label's class
    for shared in (each for own in links for each in own if len(each) > 1):
        joined = [key for key in names if any(key in members[each] for each in shared)]
        members |= dict.fromkeys(joined, joined)
    firsts = [key for key in names if members[key][0] == key]
    classes = [" or ".join(names[key] for key in members[first]) for first in firsts]
    ids = {key: i for i, first in enumerate(firsts) for key in members[first]}
    notes += [f"{listed([names[k] for k in members[key]])} count as one class." for key in firsts if members[key][1:]]

    of_sides = []
    for side, own in zip(sides, links, strict=True):
        extra = [name for name, keys in zip(side.classes, own, strict=True) if not keys]
        lumped = not side.complete and unknown_is_wrong and not _is_second_class(side, own, labels, positive)
        for name in [OTHER] * bool(extra) if lumped else extra:
            if ids.setdefault(fold(name), len(classes)) == len(classes):
                classes.append(name)
        found = zip(side.classes, own, strict=True)
        of_sides.append(np.array([ids[keys[0] if keys else fold(OTHER if lumped else name)] for name, keys in found]))
        if extra:
            notes.append(f"No row has the label {listed(extra)}, so {side.name} is wrong wherever it says so.")
        if len(set(of_sides[-1].tolist())) == 1 < len(side.classes) and (side.complete or len(classes) < len(labels)):
            raise InputError(f"--map makes all classes of {side.name} one class. Map each label to its own.")
    if len(classes) == 1:
        named = positive is not None and fold(positive) not in ids
        classes.append(str(positive) if named else _OPPOSITES.get(fold(classes[0]), OTHER))

    if positive is not None:
        chosen = ids[fold(positive)] if fold(positive) in ids else positive_class(classes, positive, "--positive")
    elif sides[0].positive is not None:
        chosen = int(of_sides[0][sides[0].classes.index(sides[0].positive)])
    else:
        chosen = positive_class(classes[:2] if len(firsts) == 2 else [c for c in classes if c != OTHER], None, "")
    return Matching(classes, np.array([ids[fold(label)] for label in labels]), of_sides, chosen)


def _pair(given: str | Pair, labels: list[str], sides: Sequence[Side]) -> Pair:
    ours, theirs = set(map(fold, labels)), {fold(name) for side in sides for name in side.classes}
    ranks = {way: (fold(way[1]) in theirs, fold(way[0]) in ours) for way in readings(given)}
    pair, *others = [way for way, rank in ranks.items() if rank == max(ranks.values())]
    label, name = pair
    said = f"--map {'='.join(pair)[:120]!r}"
    if others:
        raise InputError(f"{said} can be split at more than one of its equals signs. Rename one of the labels.")
    if ranks[pair] == (False, False) and fold(label) in theirs and fold(name) in ours:
        raise InputError(f"{said}: the file's label comes first. Write --map {shlex.quote(f'{name}={label}')}.")
    if fold(name) not in theirs and all(side.complete for side in sides):
        classes = [name for side in sides for name in side.classes]
        raise InputError(f"{said}: the model has no label {name[:60]!r}. {nearest(name, classes)}")
    return pair


def _links(side: Side, names: dict[str, str], pairs: list[Pair]) -> Links:
    """A class stands for the label of its own name too, unless `--map` gives each of them another meaning."""
    mapped, links = {fold(label) for label, _ in pairs}, []
    for key in map(fold, side.classes):
        claims = [fold(label) for label, name in pairs if fold(name) == key]
        own = [*claims, *([] if claims and key in mapped else [key])]
        links.append([each for each in dict.fromkeys(own) if each in names])
    if side.yes_or_no and not links[0] and links[1]:
        links[0] = [key for key in names if key not in links[1]]
    return links


def _add_absent_labels(names: dict[str, str], pairs: list[Pair], sides: Sequence[Side], links: list[Links]) -> None:
    """`--map` may name a label that no row of this file has, as long as it cannot be a misspelling of one."""
    present, mapped = dict(names), {fold(label) for label, _ in pairs}
    for side, own in zip(sides, links, strict=True):
        unmatched = present.keys() - {key for keys in own for key in keys} - mapped
        for label, name in (pair for pair in pairs if fold(pair[0]) not in present):
            for place in (i for i, each in enumerate(side.classes) if fold(each) == fold(name)):
                if unmatched and not (side.yes_or_no and len(present) == 1):
                    raise InputError(f"--map: no row has the label {label[:60]!r}. {nearest(label, present.values())}")
                if own[place]:
                    continue
                names.setdefault(fold(label), label.strip())
                own[place] = [fold(label)]
                if side.yes_or_no and place == 1 and not own[0]:
                    own[0] = list(present)
    for side, own in zip(sides, links, strict=True):
        for place, key in enumerate(map(fold, side.classes)):
            own[place] = own[place] or [key] * (key in names and key not in present)


def _is_second_class(side: Side, links: Links, labels: list[str], positive: str | None) -> bool:
    """Whether a column's one unknown answer is plainly the other class, for a file that has only one."""
    extra = [fold(name) for name, keys in zip(side.classes, links, strict=True) if not keys]
    if not len(labels) == len(extra) == 1 or extra == [""]:
        return False
    return any(links) or extra[0] in (fold(positive or ""), _OPPOSITES.get(fold(labels[0])))


def _check(side: Side, links: Links, labels: list[str], positive: str | None, unknown_is_wrong: bool) -> None:
    matched = {key for keys in links for key in keys}
    lacking = [label for label in labels if fold(label) not in matched]
    spare = [name for name, keys in zip(side.classes, links, strict=True) if not keys]
    if side.complete and lacking:
        raise InputError(
            f"{side.name} has no label {listed(lacking)}: its own are {listed(side.classes)}. "
            + (
                f"Say which label its output stands for: --map {shlex.quote(f'FILE_LABEL={side.classes[1]}')}."
                if side.yes_or_no
                else _advice(lacking, spare or side.classes, bool(spare))
            )
            + (" Or drop those rows, with --unlabelled." if matched else "")
        )
    if side.complete or not spare or (unknown_is_wrong and matched) or _is_second_class(side, links, labels, positive):
        return
    place, named = side.places[side.classes.index(spare[0])], [name for name in spare if name.strip()]
    fault = f"says {spare[0][:60]!r}, which is none of the labels, {listed(labels)}" if spare[0].strip() else "is blank"
    advice = _advice(lacking, named, True) if lacking and named else "Fix it, or give its meaning with --map."
    if len(labels) == 1 and named:
        advice += f" If it is a class that no row has, write --map {shlex.quote(f'{named[0]}={named[0]}')}."
    wrong = " To count all such answers as errors, pass --unknown-is-wrong." if matched else ""
    raise InputError(f"{place}: {side.name} {fault}. {advice}{wrong}")


def _advice(labels: list[str], classes: list[str], are_spare: bool) -> str:
    def flags(meanings: Sequence[str]) -> str:
        pairs = zip(labels[:8], meanings, strict=False)
        return " ".join(f"--map {shlex.quote(f'{label[:60]}={name[:60]}')}" for label, name in pairs)

    if are_spare and len(labels) == len(classes) == 2:
        return f"Say which is which: {flags(classes)}, or else {flags(classes[::-1])}."
    if are_spare and len(labels) == len(classes) == 1:
        return f"If they mean the same, write {flags(classes)}."
    return f"Write {flags(['MODEL_LABEL'] * 8)}, where MODEL_LABEL is one of {listed(classes)}."
