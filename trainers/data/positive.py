"""Which class counts as positive, for error rates and thresholds."""

import re
from collections.abc import Sequence

from trainers.data.spelling import fold
from trainers.errors import InputError, listed

_POSITIVE = frozenset({"1", "true", "yes", "y", "positive", "pos"})
_NEGATIVE = re.compile(r"0|-1|false|no|n|negative|neg|none|ok|normal|neutral|clean|safe|benign|ham|other")
_NEGATION = re.compile(r"(not|non|no)[\W_]*(.+)")


def positive_class(classes: Sequence[str], given: str | None, key: str) -> int | None:
    """The position of the class that `key` names. Without a name, only one of two classes is taken as positive."""
    names = [fold(name) for name in classes]
    if given is not None:
        if fold(given) not in names:
            raise InputError(f"{key}: {given[:60]!r} is not one of the classes, {listed(classes)}.")
        return names.index(fold(given))
    if len(names) != 2:
        return None

    def rank(own: str, other: str) -> tuple[bool, bool, bool, str]:
        negation = _NEGATION.fullmatch(own)
        return not (negation and negation[2] == other), own in _POSITIVE, not _NEGATIVE.fullmatch(own), own

    return int(rank(names[1], names[0]) > rank(names[0], names[1]))
