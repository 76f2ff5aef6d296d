"""Users' own methods: a Python file or a kept class, which travels to the workers whole."""

import hashlib
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

from trainers.errors import InputError, TrainingError, first_line, nearest
from trainers.methods import METHODS, YIELDING
from trainers.methods.base import Method, Need, TakesGroups
from trainers.methods.class_plugins import CODE_FILE, SUFFIX, class_header, load_class


@dataclass(frozen=True)
class Plugin:
    path: str  # only for messages, and to tell a kept class from Python's text
    source: bytes

    @property
    def is_class(self) -> bool:
        return self.path.endswith(SUFFIX)

    @property
    def title(self) -> str:
        return f"the class {Path(self.path).stem}" if self.is_class else self.path

    @property
    def digest(self) -> str:
        return class_header(self.source)["digest"] if self.is_class else hashlib.sha256(self.source).hexdigest()[:24]


@dataclass(frozen=True)
class Definition:
    """A reference to a method's class that works in any process."""

    name: str
    plugin: Plugin | None = None

    @property
    def kind(self) -> type[Method]:
        return _defined(self.plugin)[self.name] if self.plugin else METHODS[self.name]

    @property
    def identity(self) -> dict[str, Any]:
        """What stands for the method's code in a key."""
        return {"method": self.name, "version": self.plugin.digest if self.plugin else self.kind.version}


@dataclass(frozen=True)
class PortableMethod:
    """A method with its settings, in a form that can be sent to a worker."""

    definition: Definition
    settings: dict[str, Any]

    def build(self) -> Method:
        return self.definition.kind.model_validate(self.settings)

    def identity(self, only: tuple[str, ...] | None = None) -> dict[str, Any]:
        """The method's code and settings, or only some of them, as they go into a key."""
        method = self.build()
        settings = method.keyed(method.effective_settings())
        return self.definition.identity | {"settings": {k: v for k, v in settings.items() if only is None or k in only}}

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turns a fault in the method's code into a message that fails only its own trials."""
        try:
            yield
        except (InputError, TrainingError):
            raise
        except Exception as error:
            raise TrainingError(_describe(error, self.definition.plugin)) from error


def available_methods(paths: list[str]) -> dict[str, Definition]:
    """The built-in methods and those in the files, which this runs."""
    definitions = {name: Definition(name) for name in METHODS}
    for path in paths:
        try:
            plugin = Plugin(path, Path(path).read_bytes())
        except OSError as error:
            if path.endswith(SUFFIX):
                raise InputError(
                    f"plugins: the class {Path(path).stem} came from a Python program, and its copy is not here "
                    f"({path}: {error.strerror}). Give the class to load_sweep again, on this machine."
                ) from error
            raise InputError(f"plugins: {path} cannot be read: {error.strerror}.") from error
        for name in _defined(plugin):
            if name in definitions and (definitions[name].plugin or name not in YIELDING):
                raise InputError(
                    f"plugins: {plugin.title} defines {name!r}, which is taken. Give the method another name."
                )
            definitions[name] = Definition(name, plugin)
    return definitions


@cache
def _defined(plugin: Plugin) -> dict[str, type[Method]]:
    kinds: dict[str, type[Method]] = {}
    for kind in [_kept_class(plugin)] if plugin.is_class else _classes_of_file(plugin):
        if kinds.setdefault(str(kind.name).lower(), kind) is not kind:
            raise InputError(f"plugins: {plugin.path} defines {kind.name!r} twice.")
        if problem := _fault(kind):
            raise InputError(f"plugins: {'' if plugin.is_class else f'{plugin.path}: '}{kind.__name__} {problem}")
    return {name: _with_group_source(kind) for name, kind in kinds.items()}


def _with_group_source(kind: type[Method]) -> type[Method]:
    """Gives a class that needs groups the setting `groups`, unless it has something of that name."""
    if (
        not {"groups", "validation_groups"} & set(kind.needs)
        or "groups" in kind.model_fields
        or hasattr(kind, "groups")
    ):
        return kind
    own = {name: vars(kind)[name] for name in ("__module__", "summary") if name in vars(kind)}
    return types.new_class(kind.__name__, (kind, TakesGroups), exec_body=lambda body: body.update(own))


def _kept_class(plugin: Plugin) -> type[Method]:
    try:
        return load_class(plugin.source)
    except Exception as error:  # from the class's own imports too
        raise InputError(
            f"plugins: {plugin.title} does not load ({first_line(error)}). Give it to load_sweep again."
        ) from error


def _classes_of_file(plugin: Plugin) -> list[type[Method]]:
    module = types.ModuleType(f"robust_sweep_plugin_{plugin.digest}")
    sys.modules[module.__name__] = module  # where pydantic and dataclasses look up annotations
    try:
        exec(compile(plugin.source, plugin.path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"plugins: {plugin.path} does not load: {_describe(error, plugin)}") from error

    classes = [each for each in vars(module).values() if isinstance(each, type) and issubclass(each, Method)]
    named = [each for each in classes if each.__module__ == module.__name__ and "name" in vars(each)]
    if not named:
        raise InputError(f'plugins: {plugin.path} defines no subclass of Method with a line such as name = "mine".')
    return named


def _fault(kind: type[Method]) -> str | None:
    if isinstance(kind.needs, str):
        return f'has needs = "{kind.needs}". Write a set: {{"{kind.needs}"}}.'
    if unknown := sorted(set(kind.needs) - set(get_args(Need))):
        return f"needs {unknown[0]!r}, which is unknown. {nearest(unknown[0], get_args(Need))}"
    if taken := sorted({"method", "train", "identify", "seed", "label_noise"} & set(kind.model_fields)):
        return f"has a setting named {taken[0]!r}, which a sweep uses itself. Rename it."
    if "min_size" in kind.needs and "validation_groups" not in kind.needs:
        return 'needs "min_size", and so also "validation_groups".'
    if "distances" in kind.needs and "identification" not in kind.needs:
        return 'needs "distances", and so also "identification".'
    if not any(kind.overrides(hook) for hook in ("weigh", "loss", "stage_names")):
        return "overrides neither `weigh` nor `loss`, so it would only repeat ERM."
    return None


def _describe(error: BaseException, plugin: Plugin | None) -> str:
    """The error, and the plug-in's line on which it arose."""
    where = ""
    for frame in traceback.extract_tb(error.__traceback__):
        if plugin and frame.filename == (CODE_FILE if plugin.is_class else plugin.path):
            where = f" ({frame.name if plugin.is_class else Path(plugin.path).name}, line {frame.lineno})"
    return f"{type(error).__name__}: {first_line(error)}{where}"
