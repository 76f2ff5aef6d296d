"""A training's checkpoint: one file in its stage's folder, which ends in its hash and is replaced in one step."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import numpy as np

from orchestrator.stages.context import Preempted
from orchestrator.store.root import RemoteStoreError
from orchestrator.store.stages import StageId, Store
from trainers.training.distributed import ProcessGroup
from trainers.training.snapshot import pack, unpack

CHECKPOINT = ".checkpoint"
CHECKPOINT_FORMAT = 1
AGREEMENT_STEPS = 10  # workers must agree that one is due, which makes them wait for each other
SLOW_STEP_SECONDS = 0.2  # from which they ask after every step whether to stop


@dataclass
class History:
    """What a training has gathered so far, beside the loop's own state."""

    started: float = field(default_factory=time.time)
    curve: list[dict[str, float]] = field(default_factory=list)
    epoch_ends: list[int] = field(default_factory=list)  # steps
    logits: dict[str, list[np.ndarray]] = field(default_factory=dict)  # by split, at each of those


class Checkpoints:
    """Saves a training's state every `seconds`, and restores it after a crash.

    Once any worker `must_stop`, it saves, and raises `Preempted` in all of them.
    """

    def __init__(
        self,
        store: Store,
        stage: StageId,
        process_group: ProcessGroup,
        seconds: float,
        must_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self._store, self._stage, self._group, self._seconds = store, stage, process_group, seconds
        self._saved = self._stepped = time.monotonic()
        self._must_stop, self._stopping, self._slow = must_stop, False, True
        self.history, self.resumed_from = History(), 0
        self.warnings: list[str] = []
        self._path, self._can_save = f"{store.folder(stage)}/{CHECKPOINT}", True

    def restore(self) -> dict[str, Any] | None:
        """The saved state of the loop. A checkpoint that is damaged, or that not every worker sees, counts as none."""
        if self._group.rank == 0:
            self._store.discard(self._stage, f"{CHECKPOINT}.")  # left by a process that died while writing
        try:
            saved = unpack(_without_hash(self._store.root.read(self._path)), self._group.device)
        except FileNotFoundError:
            saved = None
        except ValueError:
            saved = None
            self.warnings.append("its checkpoint was damaged, so it trained from the start.")
        step = saved["loop"]["step"] if saved and saved["format"] == CHECKPOINT_FORMAT else None
        if len(set(self._group.gather(step))) > 1 or step is None:
            return None
        self.history, self.resumed_from = History(**saved["history"]), step
        self._store.written(self._stage).update(saved.get("written", {}))
        return dict(saved["loop"])

    def due(self, step: int) -> bool:
        now, regular = time.monotonic(), self._group.size == 1 or step % AGREEMENT_STEPS == 0
        slow, self._stepped = now - self._stepped > SLOW_STEP_SECONDS, now
        if not (regular or self._slow):
            return False
        due = regular and self._can_save and now - self._saved >= self._seconds
        votes = self._group.gather((due, slow, self._must_stop()))
        due, self._slow, _ = votes[0]
        self._stopping = any(stop for *_, stop in votes)
        return due or self._stopping

    def save(self, state: dict[str, Any]) -> None:
        if self._group.rank == 0:
            self._write(state)
        if self._stopping:
            self._group.gather(None)  # as soon as one worker raises, Ray Train ends the others
            raise Preempted(f"it was stopped after step {state['step']}.")

    def _write(self, state: dict[str, Any]) -> None:
        so_far = {"history": vars(self.history), "written": self._store.written(self._stage)}
        try:
            pieces = pack({"format": CHECKPOINT_FORMAT, "loop": state, **so_far}, self._group.device)
        except TypeError as error:
            self._can_save = False
            self.warnings.append(f"it trained without checkpoints, because in batch.state {error}.")
            return
        whole = sha256()
        for piece in pieces:
            whole.update(piece)
        try:
            self._store.root.write(self._path, *pieces, whole.digest())
        except RemoteStoreError as error:  # the last one still stands
            print(f"A checkpoint was skipped: {error}", file=sys.stderr)
        except OSError as error:
            if not isinstance(error.__cause__, FileNotFoundError):  # another run of this stage has tidied up
                raise
        self._saved = time.monotonic()


def _without_hash(content: bytes) -> bytes:
    """A wrong hash stays on, and `unpack` refuses the extra bytes. The first release's checkpoints have none."""
    size = sha256().digest_size
    return content[:-size] if sha256(memoryview(content)[:-size]).digest() == content[-size:] else content
