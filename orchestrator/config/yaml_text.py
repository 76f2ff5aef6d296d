"""Parses YAML, within limits that keep a small file from taking much time or memory."""

import json
from collections.abc import Callable
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent, ScalarEvent
from ruamel.yaml.nodes import Node, ScalarNode, SequenceNode

from trainers.errors import InputError, first_line

MAX_BYTES = 1_000_000
MAX_VALUES = 50_000  # with each alias counted as the values that it stands for
MAX_CHARACTERS = 10_000_000  # likewise
MAX_DEPTH = 50


def parse_yaml(text: bytes | str, origin: str) -> Any:
    """The value of a file's bytes, or of text from the command line."""
    return _checked(text, origin, YAML(typ="safe", pure=True).load)


def compose_yaml(text: bytes, origin: str) -> Node | None:
    """The nodes of a file, which know their lines and their spelling. An empty file has none."""
    document: Node | None = _checked(text, origin, YAML(typ="safe", pure=True).compose)
    return document


def as_text(node: Node, origin: str) -> Any:
    """A node's value, in which `1e3`, `true` and `007` stay as they are typed. Only a key's value can be null."""
    if isinstance(node, ScalarNode):
        return node.value
    if isinstance(node, SequenceNode):
        return [as_text(each, origin) for each in node.value]
    block: dict[str, Any] = {}
    for key, value in node.value:
        place = f"{origin}, line {key.start_mark.line + 1}"
        if not isinstance(key, ScalarNode):
            raise InputError(f"{place}: a key must be plain text. Put it in quotes.")
        if key.value in block:
            raise InputError(f"{place}: {key.value[:60]!r} is given twice. If a new item begins here, add its dash.")
        block[key.value] = None if str(value.tag).endswith(":null") else as_text(value, origin)
    return block


def double_quoted(text: str) -> str:
    """A scalar that every YAML reader takes for this text, with whatever cannot be seen as an escape."""
    return "".join(
        each if each.isprintable() else f"\\u{ord(each):04x}" if ord(each) < 0x10000 else f"\\U{ord(each):08x}"
        for each in json.dumps(text, ensure_ascii=False)
    )


def _checked(text: bytes | str, origin: str, read: Callable[[Any], Any]) -> Any:
    if len(text) > MAX_BYTES:
        raise InputError(f"{origin} is larger than {MAX_BYTES:,} bytes, the limit for a sweep file. Is it your data?")
    try:
        _check_size(text, origin)
        return read(text)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark and isinstance(text, bytes) else ""
        raise InputError(f"{origin}{line} is not valid YAML: {error.problem}.") from error
    except (YAMLError, ValueError, TypeError) as error:
        raise InputError(f"{origin} is not valid YAML in UTF-8: {first_line(error)}") from error


def _check_size(text: bytes | str, origin: str) -> None:
    """Counts what the text stands for from the parser's events, before anything is built."""
    values = characters = 0
    anchors: dict[str, tuple[int, int, int]] = {}  # the values, characters and depth of each
    opened: list[tuple[str | None, int, int]] = []  # each open collection's anchor, and the counts before it
    deepest = [0]  # the depth of what the document and each open collection hold
    for event in YAML(typ="safe", pure=True).parse(text):
        size = (0, 0, 0)
        if isinstance(event, ScalarEvent):
            size = anchors[event.anchor] = (1, len(event.value), 0)
        elif isinstance(event, AliasEvent):
            if any(anchor == event.anchor for anchor, _, _ in opened):
                raise InputError(f"{origin}: the alias *{event.anchor} is inside the value that it stands for.")
            size = anchors.get(event.anchor, size)
        elif isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, values, characters))
            deepest.append(0)
            size = (1, 0, 0)
        elif isinstance(event, CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            size = (0, 0, deepest.pop() + 1)
            anchors[anchor or ""] = (values - values_before, characters - characters_before, size[2])
        values, characters, deepest[-1] = values + size[0], characters + size[1], max(deepest[-1], size[2])
        if len(opened) + size[2] > MAX_DEPTH:
            raise InputError(f"{origin} is nested more than {MAX_DEPTH} levels deep, which is the limit.")
        if values > MAX_VALUES or characters > MAX_CHARACTERS:
            raise InputError(
                f"{origin} is too large with its aliases written out. "
                f"The limits are {MAX_VALUES:,} values and {MAX_CHARACTERS:,} characters."
            )
