"""The store of finished stages, each named by a hash of everything that decides its result."""

import io
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.store.damage import Damaged
from orchestrator.store.hashes import digest as digest
from orchestrator.store.hashes import file_hash
from orchestrator.store.manifest import MANIFEST, STORE_FORMAT, Manifest, NewerFormat
from orchestrator.store.root import Root
from trainers.errors import InputError

STORE = "store"  # in ROOT
SCRATCH = ".scratch"  # in ROOT/NAME, for Ray's own files
CHECKED_AHEAD_BYTES = 32 * 2**20  # of a stage on a disk, so that a plan knows of its damage


@dataclass(frozen=True)
class StageId:
    """What names a stage in the store."""

    kind: str
    spec: dict[str, Any]  # JSON: its settings and its parents' keys
    removable: tuple[str, ...] = field(default=(), compare=False)  # how the names begin of files that it may lose

    @cached_property
    def key(self) -> str:
        return digest([self.kind, self.spec])


class Store:
    """The stages under a ROOT, each a folder `KIND/KEY`.

    A stage counts as stored once its manifest, written last, is there, and stays so without its removable files. A
    name with a leading dot is work in progress. Every read is checked against the manifest, and may raise `Damaged`.
    """

    def __init__(self, root: Root) -> None:
        self.root = root
        self.notes: list[str] = []  # on the damage that `withdraw` has cleared away
        # On S3 each look costs a round trip. Only the driver remembers, and only for one plan.
        self._found: dict[str, Manifest] | None = None
        self._absent: list[set[str]] = []  # one for each open `at_one_moment`
        self._ahead_bytes: float = 0  # up to which `has` checks the files too
        self._intact: dict[str, dict[str, bool]] = defaultdict(dict)  # by key and name, as far as is known
        self._written: dict[str, dict[str, str]] = defaultdict(dict)  # hashes, until they go into a manifest

    def remembering(self) -> "Store":
        store = Store(self.root)
        store._found, store._ahead_bytes = {}, 0 if self.root.remote else CHECKED_AHEAD_BYTES
        return store

    @contextmanager
    def at_one_moment(self) -> Iterator[None]:
        """Within the block, a stage that is found missing is not looked for again."""
        self._absent.append(set())
        try:
            yield
        finally:
            self._absent.pop()

    def __reduce__(self) -> tuple[type["Store"], tuple[Root]]:
        return Store, (self.root,)

    def has(self, stage: StageId) -> bool:
        if self._found is not None and stage.key in self._found:
            return True
        absent = self._absent[0] if self._absent else set()
        manifest = None if stage.key in absent else self._manifest(stage.kind, stage.key)
        if manifest is None or self._faulty(stage, manifest, self._needed(stage, manifest)):
            absent.add(stage.key)
            return False
        if self._found is not None:
            self._found[stage.key] = manifest
        return True

    def has_file(self, stage: StageId, name: str) -> bool:
        """Whether a stored stage has this removable file."""
        manifest = self._manifest(stage.kind, stage.key) if self.has(stage) else None
        return manifest is not None and not self._faulty(stage, manifest, [name])

    def keys(self, kind: str) -> list[str]:
        return self.root.folders(f"{STORE}/{kind}")

    def find(self, kind: str, key: str) -> StageId | None:
        manifest = self._manifest(kind, key)
        return StageId(kind, manifest.spec) if manifest else None

    def manifest(self, stage: StageId) -> Manifest:
        if manifest := (self._found or {}).get(stage.key) or self._manifest(stage.kind, stage.key):
            return manifest
        raise self.met_damage(stage, MANIFEST)

    def info(self, stage: StageId) -> dict[str, Any]:
        if (manifest := self.manifest(stage)).hashes:
            return dict(manifest.info)
        met_damage = self.met_damage

        class Unchecked(dict[str, Any]):
            def __missing__(self, key: str) -> Any:
                raise met_damage(stage, MANIFEST)

        info: dict[str, Any] = json.loads(json.dumps(manifest.info), object_hook=Unchecked)
        return info

    def files(self, stage: StageId) -> dict[str, int]:
        return dict(self.manifest(stage).files)

    def folder(self, stage: StageId) -> str:
        """The stage's folder within ROOT."""
        return f"{STORE}/{stage.kind}/{stage.key}"

    def read(self, stage: StageId, name: str) -> bytes:
        with suppress(FileNotFoundError):
            # A file on S3 that is replaced as it is opened comes cut to its old length, and whole the next time.
            for _ in range(1 + self.root.remote):
                content = self.root.read(f"{self.folder(stage)}/{name}")
                if (remembered := (self._found or {}).get(stage.key)) and remembered.accepts(name, content):
                    return content
                # Another run may have stored it anew.
                if (manifest := self._manifest(stage.kind, stage.key)) is None or manifest.accepts(name, content):
                    return content
        raise self.met_damage(stage, name)

    def read_array(self, stage: StageId, name: str) -> np.ndarray:
        return np.asarray(np.load(io.BytesIO(self.read(stage, f"{name}.npy")), allow_pickle=False))

    def on_disk(self, stage: StageId, name: str, spare: Path) -> Path:
        """A checked file, to be read in pieces. One on S3 is copied to the folder `spare`."""
        content = self.read(stage, name)
        if not self.root.remote:
            return self.root.local / self.folder(stage) / name
        (copy := spare / f"{stage.key}-{name}").write_bytes(content)
        return copy

    def write(self, stage: StageId, name: str, content: bytes) -> None:
        self.root.write(f"{self.folder(stage)}/{name}", content)
        self._written[stage.key][name] = file_hash(content)

    def write_array(self, stage: StageId, name: str, array: np.ndarray) -> None:
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        self.write(stage, f"{name}.npy", buffer.getvalue())

    def written(self, stage: StageId) -> dict[str, str]:
        """The hashes of an unfinished stage's files. A process that goes on with another's work adds that one's."""
        return self._written[stage.key]

    def discard(self, stage: StageId, prefix: str) -> None:
        for name in self.root.sizes(self.folder(stage)):
            if name.startswith(prefix):
                self.root.remove(f"{self.folder(stage)}/{name}")

    def finish(self, stage: StageId, info: dict[str, Any], unlisted: tuple[str, ...] = ()) -> None:
        """Writes the manifest. It hashes every file, and lists those whose names begin with none of `unlisted`."""
        sizes, written, folder = self._sizes(stage), self._written.pop(stage.key, {}), self.folder(stage)
        manifest = Manifest(
            kind=stage.kind,
            key=stage.key,
            spec=stage.spec,
            files={name: size for name, size in sizes.items() if not name.startswith(unlisted)},
            info=info,
            hashes={name: written.get(name) or file_hash(self.root.read(f"{folder}/{name}")) for name in sizes},
        )
        self.root.write(f"{folder}/{MANIFEST}", manifest.encode())
        self._forget(stage.key)

    def restore(self, stage: StageId, name: str, content: bytes) -> None:
        """Gives a stored stage a removable file again. Other hardware may have computed other bytes."""
        old, new = self.manifest(stage), file_hash(content)
        if old.hashes.get(name) != new:  # first, so that the file is never there under a wrong hash
            files = old.files | ({name: len(content)} if name in old.files else {})
            changed = replace(old, files=files, hashes=old.hashes | {name: new}, restored=[*old.restored, name])
            self.root.write(f"{self.folder(stage)}/{MANIFEST}", changed.encode())
        self.root.write(f"{self.folder(stage)}/{name}", content)
        self._forget(stage.key)

    def met_damage(self, stage: StageId, name: str) -> Damaged:
        """The error to raise for a file that has turned out to be damaged."""
        return Damaged(stage.key, name, self.root.shown(f"{self.folder(stage)}/{name}"))

    def distrust(self, damage: Damaged) -> None:
        """Counts a file as lost. Since damage seldom comes alone, `has` now checks stages of any size."""
        self._intact[damage.key][damage.name], self._ahead_bytes = False, math.inf
        if self._found:
            self._found.clear()

    def damaged(self, stage: StageId) -> list[str]:
        """The files that are known to be damaged, of a stage that was finished."""
        if (manifest := self._manifest(stage.kind, stage.key)) is None:
            # In this order, one that another run writes meanwhile is not taken for a damaged one.
            there = MANIFEST in self.root.sizes(self.folder(stage))
            return [MANIFEST] if there and self._manifest(stage.kind, stage.key) is None else []
        return self._faulty(stage, manifest, self._needed(stage, manifest)) or self._distrusted(stage)

    def withdraw(self, stage: StageId) -> None:
        """Clears away the damage of a stage that is about to be computed, so that no process takes it for stored."""
        folder, damaged = self.folder(stage), self.damaged(stage)
        self._forget(stage.key)
        if damaged:
            self.notes.append(f"{folder}/{damaged[0]} was damaged, so it was computed again.")
            only_removable = all(name.startswith(stage.removable) for name in damaged)
            for path in [f"{folder}/{name}" for name in damaged] if only_removable else [folder]:
                self.root.remove(path)

    def _forget(self, key: str) -> None:
        self._intact.pop(key, None)
        (self._found or {}).pop(key, None)

    def _needed(self, stage: StageId, manifest: Manifest) -> list[str]:
        names = dict.fromkeys([*manifest.files, *self._distrusted(stage)])
        return [name for name in names if not name.startswith(stage.removable)]

    def _distrusted(self, stage: StageId) -> list[str]:
        return [name for name, intact in self._intact[stage.key].items() if not intact]

    def _faulty(self, stage: StageId, manifest: Manifest, names: list[str]) -> list[str]:
        """Those of the files that are missing, or known to be damaged. Small ones are read to find out."""
        sizes, intact = self._sizes(stage), self._intact[stage.key]
        there = [name for name in names if name in sizes]
        ahead = sum(sizes[name] for name in there) <= self._ahead_bytes
        for name in there:
            if sizes[name] != manifest.files.get(name, sizes[name]):
                intact[name] = False
            elif ahead and name not in intact:
                with suppress(FileNotFoundError):
                    intact[name] = manifest.accepts(name, self.root.read(f"{self.folder(stage)}/{name}"))
        return [name for name in names if name not in sizes or not intact.get(name, True)]

    def _manifest(self, kind: str, key: str) -> Manifest | None:
        try:
            return Manifest.parse(self.root.read(f"{STORE}/{kind}/{key}/{MANIFEST}"), kind, key)
        except FileNotFoundError:
            return None
        except NewerFormat as newer:
            raise InputError(
                f"{self.root.shown(f'{STORE}/{kind}/{key}')} has store format {newer}, and this release reads up to "
                f"{STORE_FORMAT}. Upgrade robust-sweep, choose another --out, or delete that folder."
            ) from None

    def _sizes(self, stage: StageId) -> dict[str, int]:
        sizes = self.root.sizes(self.folder(stage))
        return {name: size for name, size in sizes.items() if not name.startswith((MANIFEST, "."))}
