"""A sweep's references, one for each fold and level of label noise. Each is fitted once, and kept in `ROOT/NAME`.

They stay out of the store, so a sweep whose stages are stored needs no Ray for them.
"""

import os
import pickle
import subprocess
import sys
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import Self

from orchestrator.commands.reference import fitting
from orchestrator.commands.reference.fitting import REFERENCE_FORMAT, Fitted, Task
from orchestrator.planning.plan import Plan
from orchestrator.store.stages import digest
from trainers.data.planting import noisy_labels
from trainers.errors import TrainingError

FOLDER = "reference"
MODEL_VERSION = 1  # raise it when the model changes, and not for another way of fitting it
LITTLE_WORK = 2_000_000  # takes less time than starting a process


class References:
    """Inside its `with` block, what is missing is fitted in a process of its own, while the sweep starts and trains.

    A thread would share numpy's thread pool with the forks that start Ray.
    """

    def __init__(self, plan: Plan) -> None:
        settings = plan.sweep.settings
        self._folder, self._stack = plan.root.child(settings.name), ExitStack()
        self._paths: dict[float, list[str]] = {}  # by level of label noise, and then by fold
        self._fitted: dict[str, Fitted] = {}
        self._missing: dict[str, Task] = {}
        self._process: subprocess.Popen[bytes] | None = None
        for level in settings.data.label_noise if settings.reference else ():
            self._paths[level] = [self._look_up(part, level) for part in plan.parts]

    def __enter__(self) -> Self:
        if sum(task.work for task in self._missing.values()) > LITTLE_WORK:
            with suppress(OSError):  # it is then fitted here
                self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def pending(self) -> bool:
        return bool(self._missing) and (self._process is None or self._process.poll() is None)

    def fitted(self) -> dict[float, list[Fitted]]:
        """By level of label noise, and then by fold. It waits for those that are missing, and keeps them."""
        contents = self._collect(self._process) if self._process else map(fitting.fit, self._missing.values())
        for (path, task), content in zip(self._missing.items(), contents, strict=True):
            self._folder.write(path, content)
            self._read(path, task)
        self._missing, self._process = {}, None
        return {level: [self._fitted[path] for path in paths] for level, paths in self._paths.items()}

    def _look_up(self, part: Plan, level: float) -> str:
        splits, classes = part.corpus.splits, len(part.corpus.classes)
        task = Task(
            texts={name: splits[name].texts for name in ("train", *part.corpus.scored)},
            labels=noisy_labels(splits["train"].truth.labels, classes, level),
            validation_labels=splits["validation"].truth.labels,
            classes=classes,
        )
        texts = [part.graph.inputs.text_keys[name] for name in task.texts]
        labels = [task.labels.tolist(), task.validation_labels.tolist()]
        path = f"{FOLDER}/{digest([REFERENCE_FORMAT, MODEL_VERSION, texts, labels, classes])}.npz"
        if not self._read(path, task):
            self._missing[path] = task
        return path

    def _read(self, path: str, task: Task) -> bool:
        with suppress(FileNotFoundError):
            if fitted := fitting.read(self._folder.read(path), len(task.texts) - 1):
                self._fitted[path] = fitted
        return path in self._fitted

    def _start(self) -> None:
        # Files and not pipes, so that neither process waits for the other.
        tasks, self._output, self._errors = (self._stack.enter_context(TemporaryFile()) for _ in range(3))  # noqa: SIM115
        pickle.dump(list(self._missing.values()), tasks)
        tasks.seek(0)
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        command = [sys.executable, "-P", "-m", fitting.__name__]
        process = subprocess.Popen(command, stdin=tasks, stdout=self._output, stderr=self._errors, env=os.environ | own)
        self._process = self._stack.enter_context(process)
        self._stack.callback(process.kill)

    def _collect(self, process: "subprocess.Popen[bytes]") -> list[bytes]:
        if status := process.wait():
            self._errors.seek(0)
            lines = self._errors.read().decode(errors="replace").splitlines()
            raise TrainingError(lines[-1] if lines and status > 0 else f"its process ended with status {status}")
        self._output.seek(0)
        return list(pickle.load(self._output))
