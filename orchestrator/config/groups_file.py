"""Writes and reads groups.yaml, in which `discover` hands its findings to a sweep and to `evaluate`."""

import hashlib
import re
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from detection.slices.rules import Rule
from orchestrator.config.validation import validated
from orchestrator.config.yaml_text import MAX_BYTES, as_text, compose_yaml, double_quoted
from trainers.data.bins import written
from trainers.data.finding_settings import FindingSettings
from trainers.data.group_settings import GroupSettings
from trainers.data.searched import MOST_HASHES, Searched
from trainers.errors import InputError, nearest

GROUPS_FORMAT = 1
GROUPS_NAME = "groups.yaml"

_KEYS = ("format", "findings", "decimal", "date_order", "searched")
_WIDTH = 120
_ROOM_TO_EDIT = 100_000  # bytes, below the limit for a YAML file
_SEAL = "# Unless it is edited, discover may replace this file: "
_OPENING = f"""\
# The slices on which a model failed, from `robust-sweep discover`. Each becomes a group:
#   in a sweep file      data: {{groups: {{file: {GROUPS_NAME}}}}}
#   in evaluate or init  --groups {GROUPS_NAME}
#
# You may strike a word, delete a finding, or add one. Methods train on the first few, so put what matters first.
# A finding is the rows of `label` (without it, of every class) whose `column` meets one rule:
#   words: [not, "no one"]           it has any of these words or phrases, in any letter case
#   values: [SMB, retail]            it is one of these values
#   at_least: 30, below: 50          its number or date (2024-03-31) is in this range; one end is enough
#   trait: words, at_least: 80       or characters, digits, capitals, script_latin, overlap (with `other`), ...
#   topic: {{card: 0.7}}, at_least: 1  its words' weights, summed and divided by the root of their number, reach this
# After you change a rule, change its `name` too, or delete that line to have one made.
format: {GROUPS_FORMAT}
"""


class Named(Protocol):
    """What is kept of a finding."""

    @property
    def name(self) -> str: ...
    @property
    def rule(self) -> Rule: ...
    @property
    def label(self) -> int | None: ...


def groups_text(
    findings: Sequence[Named],
    classes: Sequence[str],
    texts: Mapping[str, Sequence[str]],
    *,
    decimal: str | None = None,
    date_order: str | None = None,
) -> str:
    """The content of a groups file. `texts` has the text columns of all the rows that were searched."""
    lines = [f"{key}: {value}" for key, value in (("decimal", decimal), ("date_order", date_order)) if value]
    lines += ["", "findings:" if findings else "findings: []"]
    names: list[str] = []
    for number, each in enumerate(findings, start=1):
        names.append(f"{each.name} ({number})" if each.name in names else each.name)
        settings = FindingSettings.of(names[-1], None if each.label is None else classes[each.label], each.rule)
        first, *rest = (line for item in settings.model_dump(exclude_none=True).items() for line in _lines(*item))
        lines += [f"  - {first}", *(f"    {line}" for line in rest), ""]
    text = _OPENING + "\n".join(lines).rstrip("\n") + "\n"
    if texts:
        room = MAX_BYTES - _ROOM_TO_EDIT - len(text.encode())
        text += _searched_text(Searched.of(texts, max(1, min(MOST_HASHES, room // 7))))  # a hash takes under 7 bytes
    return f"{text}{_SEAL}{_checksum(text)}\n"


def _searched_text(searched: Searched) -> str:
    share = f"  share: {searched.share:.3g}   # there were too many to list, so this is a sample\n"
    packed = searched.fingerprints
    return (
        "\n# The rows that were searched, as hashes of their texts. A run warns if any of them is a test row.\n"
        f"searched:\n  rows: {searched.rows}\n  text: [{', '.join(map(double_quoted, searched.text))}]\n"
        f"{share * (searched.share < 1)}  fingerprints: |\n"
        + "".join(f"    {packed[start : start + _WIDTH - 4]}\n" for start in range(0, len(packed), _WIDTH - 4))
    )


def _lines(key: str, value: Any) -> list[str]:
    if isinstance(value, str | float):
        return [f"{key}: {double_quoted(value) if isinstance(value, str) else written(value)}"]
    if isinstance(value, dict):
        # YAML allows a long key only after a question mark.
        keys = [f"{'? ' * (len(word) > 100)}{double_quoted(word)}" for word in value]
        items, brackets = (
            [f"{word}: {written(weight)}" for word, weight in zip(keys, value.values(), strict=True)],
            "{}",
        )
    else:
        items, brackets = list(map(double_quoted, value)), "[]"
    # No item holds a NUL, which stands in for its spaces so that lines break only between items.
    flow = brackets[0] + ", ".join(item.replace(" ", "\0") for item in items) + brackets[1]
    wrapped = textwrap.wrap(
        f"{key}:\0{flow}", _WIDTH - 4, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
    return [line.replace("\0", " ") for line in wrapped]


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def is_groups_file(path: Path) -> bool:
    """Whether `discover` wrote the file, and nobody has edited it."""
    text, _, seal = path.read_text("utf-8", errors="replace").rpartition(_SEAL)
    return seal.strip() == _checksum(text)


def run_flags(path: str) -> list[str]:
    """The arguments with which `run` adds the findings in `path` to a sweep, and methods that can use them."""
    is_plain = re.fullmatch(r"[\w./][\w./-]*\.ya?ml", path)
    changes = [
        f"data.groups.file={path if is_plain else double_quoted(path)}",
        "methods.group_dro={}",
        "methods.dfr={}",
    ]
    return [word for change in changes for word in ("--set", change)]


def with_groups_files(data: dict[str, Any], key: str = "data") -> dict[str, Any]:
    """A `data` block with the groups files read: its own, and those of its out-of-distribution sets."""
    changed = data | ({"groups": with_file(data["groups"], f"{key}.groups")} if "groups" in data else {})
    if key == "data" and isinstance(sets := data.get("ood"), dict):
        changed["ood"] = {
            name: with_groups_files(each, f"data.ood.{name}") if isinstance(each, dict) else each
            for name, each in sets.items()
        }
    return changed


def with_file(block: Any, key: str) -> Any:
    """A `groups` block with what its `file` holds in place of that key. `key` is the block's place, for messages."""
    if not isinstance(block, dict) or not isinstance(path := block.get("file"), str):
        return block
    if block.get("findings"):
        raise InputError(f"{key}: has both file and findings. Remove one, as with --set {key}.findings=null.")
    try:
        with Path(path).expanduser().open("rb") as stream:
            found = read_groups(compose_yaml(stream.read(MAX_BYTES + 1), path), path)
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{key}.file: {path} cannot be read: {cause}. `robust-sweep discover` writes it.") from error
    except InputError as error:
        raise InputError(f"{key}.file: {error}") from error
    return found | {name: value for name, value in block.items() if name != "file" and value is not None}


def holds_findings(document: Node | None) -> bool:
    """Whether a YAML file is meant as a groups file."""
    return isinstance(document, MappingNode) and any(key.value in ("format", "findings") for key, _ in document.value)


def read_groups(document: Node | None, origin: str) -> dict[str, Any]:
    """The keys of a `groups` block that a groups file gives. An error names the line of the finding at fault."""
    if document is None or not holds_findings(document):
        raise InputError(f"{origin} is not a groups file, which has the keys format and findings.")
    block, nodes = as_text(document, origin), {key.value: node for key, node in document.value}
    version = str(block.get("format"))
    if not re.fullmatch(r"[1-9]\d{0,8}", version):
        raise InputError(f"{origin} must have the line `format: {GROUPS_FORMAT}`.")
    if int(version) > GROUPS_FORMAT:
        raise InputError(
            f"{origin} has format {version}, and this release reads up to {GROUPS_FORMAT}. Upgrade robust-sweep."
        )
    for key, _ in document.value:
        if key.value not in _KEYS:
            hint = "Indent it under a finding." if key.value in FindingSettings.model_fields else None
            raise InputError(
                f"{_place(origin, key)}: unknown key {key.value!r:.60}. {hint or nearest(key.value, _KEYS)}"
            )
    if "findings" not in block or not isinstance(block["findings"], list | None):
        raise InputError(f"{origin}: findings must be a list, in which each begins with a dash.")
    if not isinstance(listed := nodes["findings"], SequenceNode) or not listed.value:
        return {}
    for number, (node, finding) in enumerate(zip(listed.value, block["findings"] or (), strict=True), start=1):
        try:
            validated(FindingSettings, finding)
        except InputError as error:
            raise InputError(f"{_place(origin, node)}, finding {number}: {str(error).removeprefix(': ')}") from error
    del block["format"]
    try:
        validated(GroupSettings, block)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error
    return dict(block)


def _place(origin: str, node: Node) -> str:
    return f"{origin}, line {node.start_mark.line + 1}"
