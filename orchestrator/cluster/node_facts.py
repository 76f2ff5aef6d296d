"""What a node can tell of itself without importing torch."""

import hashlib
import os
import platform
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from orchestrator.store.root import Root
from trainers.errors import InputError, first_line

PROJECT = "robust-sweep"
SHARED_MEMORY = Path("/dev/shm")
_COMPARED = (PROJECT, "ray", "torch", "transformers", "numpy")
_PACKAGES = ("orchestrator", "trainers", "detection")


@dataclass(frozen=True)
class Token:
    """A file that the driver has written to the store, for each node to find."""

    root: Root
    path: str
    content: bytes

    @classmethod
    def written(cls, root: Root, scratch: str) -> "Token":
        token = cls(root, f"{scratch}/probe", uuid.uuid4().bytes)
        root.write(token.path, token.content)
        return token

    def problem(self) -> str | None:
        """Why this process cannot read the file, and write one beside it."""
        try:
            if self.root.read(self.path) != self.content:
                raise FileNotFoundError
            self.root.write(f"{self.path}-{uuid.uuid4().hex}", self.content)
        except FileNotFoundError:
            return f"it does not see the files in {self.root.shown('')}"
        except (OSError, InputError) as error:
            return first_line(error).rstrip(".")
        return None


@dataclass(frozen=True, kw_only=True)
class NodeFacts:
    versions: dict[str, str]
    code: str  # a hash of this project's source, since many commits share a version
    missing: tuple[str, ...] = ()  # dependencies
    unsupported: tuple[str, ...] = ()  # a phrase for each dependency that is outside its declared range
    shared_bytes: int | None = None  # free in /dev/shm
    store_problem: str | None = None


def node_facts(token: Token | None = None) -> NodeFacts:
    required = [each for each in map(Requirement, metadata.requires(PROJECT) or ()) if not each.marker]
    installed = {}
    for name in {*_COMPARED, *(each.name for each in required)}:
        with suppress(metadata.PackageNotFoundError):
            installed[name] = metadata.version(name)
    return NodeFacts(
        versions={name: installed[name] for name in _COMPARED if name in installed}
        | {"Python": ".".join(platform.python_version_tuple()[:2])},
        code=_code_hash(),
        missing=tuple(each.name for each in required if each.name not in installed),
        unsupported=tuple(
            f"{each.name} is {installed[each.name]}, where {each.specifier} is needed"
            for each in required
            if each.name in installed and not each.specifier.contains(installed[each.name], prereleases=True)
        ),
        shared_bytes=_shared_bytes(),
        store_problem=token.problem() if token else None,
    )


def _code_hash() -> str:
    top, whole = Path(__file__).parents[2], hashlib.sha256()
    for file in sorted(file for package in _PACKAGES for file in (top / package).rglob("[!.]*.py")):
        whole.update(file.read_bytes())
    return whole.hexdigest()


def _shared_bytes() -> int | None:
    if not SHARED_MEMORY.is_dir():
        return None
    return shutil.disk_usage(SHARED_MEMORY).free if os.access(SHARED_MEMORY, os.W_OK) else 0
