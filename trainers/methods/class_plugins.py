"""A method that a program gave as a class, kept as a file that any process can load.

A notebook's class has no module that a worker could import, so the file holds its code, and the functions and values
that it uses, as Ray sends any such class: by cloudpickle. Those bytes differ between processes, so the class's key
comes from a walk over the same code and values.
"""

import dis
import hashlib
import io
import json
import pickle
import site
import sys
import sysconfig
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
from pydantic import BaseModel

from trainers.data.download import cache_folder
from trainers.errors import InputError, first_line
from trainers.methods.base import Method

CLASS_FORMAT = 1
SUFFIX = ".pickle"
CODE_FILE = "<dynamic-code>"  # in tracebacks, as cloudpickle names it
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"  # each has its own bytecode
_OURS = ("orchestrator", "trainers", "detection")


def keep_class(kind: Any) -> Path:
    """Writes the class to the cache, and returns the file's path."""
    if not (isinstance(kind, type) and issubclass(kind, Method)):
        raise InputError(f"plugins: {kind!r:.80} is neither a path nor a subclass of Method. Give the class itself.")
    if "name" not in vars(kind):
        raise InputError(f'plugins: {kind.__name__} needs a line such as name = "mine".')
    walk, stream = _Walk(), io.BytesIO()
    try:
        digest = hashlib.sha256(repr(walk.describe(kind)).encode()).hexdigest()[:24]
        with ExitStack() as stack:
            for module in walk.modules - {"__main__", *cloudpickle.list_registry_pickle_by_value()}:
                cloudpickle.register_pickle_by_value(sys.modules[module])
                stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[module])
            _Pickler(stream).dump(kind)
    except Exception as error:  # any object may refuse, in its own way
        raise InputError(
            f"plugins: {kind.__name__} uses {walk.last_name!r}, which cannot be sent to a worker "
            f"({first_line(error)}). Make that value inside the method that needs it."
        ) from error
    header = {"format": CLASS_FORMAT, "python": _PYTHON, "digest": digest}
    path = cache_folder() / "plugins" / digest / f"{kind.__name__}{SUFFIX}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            Path(scratch, "class").write_bytes(json.dumps(header).encode() + b"\n" + stream.getvalue())
            Path(scratch, "class").replace(path)
    except OSError as error:
        raise InputError(
            f"plugins: {kind.__name__} cannot be kept in {path.parent} ({error.strerror}). "
            "Set ROBUST_SWEEP_CACHE to another folder."
        ) from error
    return path


def class_header(content: bytes) -> dict[str, Any]:
    """The first line of a file that `keep_class` wrote, which has its class's `digest`."""
    return dict(json.loads(content.partition(b"\n")[0]))


def load_class(content: bytes) -> type[Method]:
    header = class_header(content)
    if header["format"] > CLASS_FORMAT:
        raise ValueError("it is from a newer release")
    if header["python"] != _PYTHON:
        raise ValueError(f"it was made under Python {header['python']}, and this is {_PYTHON}")
    kind: type[Method] = pickle.loads(content.partition(b"\n")[2])
    return kind


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        parts = super().reducer_override(value)
        if parts is NotImplemented or parts[0].__name__ != "_make_skeleton_class":
            return parts
        # Without its id, a class loads as a copy. With it, loading would rewrite the user's own class, whose methods
        # would then no longer see the notebook's variables.
        make, (*definition, _, extra), (members, slots), *rest = parts
        # Pydantic keeps all the variables of a function in which a class was defined.
        members = {name: None if name == "__pydantic_parent_namespace__" else each for name, each in members.items()}
        return make, (*definition, None, extra), (members, slots), *rest


class _Walk:
    """Describes a value by all that decides what it does, and by nothing of where or when it was defined."""

    def __init__(self) -> None:
        self.modules: set[str] = set()  # the user's own, which a worker may lack
        self.last_name = ""  # of the variable that was read last, for an error
        self._seen: list[Any] = []  # functions and classes, which may refer to each other
        self._open: list[int] = []  # other values that are being described

    @cached_property
    def _libraries(self) -> list[Path]:
        folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
        return [Path(folder) for folder in folders] + [Path(__file__).parents[2] / name for name in _OURS]

    def describe(self, value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, complex, str):
            return value
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        if isinstance(value, CodeType):
            shape = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_exceptiontable
            return self.describe((value.co_code, value.co_consts, value.co_names, value.co_varnames, shape))
        if isinstance(value, ModuleType | type | FunctionType):
            return self._definition(value)
        if id(value) in self._open:
            return "cycle", self._open.index(id(value))
        self._open.append(id(value))
        described = self._content(value)
        self._open.pop()
        return described

    def _content(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value).__name__, *map(self.describe, value)
        if type(value) in (set, frozenset):
            return "set", *sorted(repr(self.describe(each)) for each in value)
        if type(value) is dict:
            return "dict", *map(self.describe, value.items())
        if type(value).__module__ == "torch" and hasattr(value, "numpy"):  # its pickle holds an address
            return "tensor", str(value.dtype), self.describe(value.detach().cpu().double().numpy())
        reduce = cloudpickle.Pickler.dispatch_table.get(type(value))
        parts = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(parts, str) and self._is_users(getattr(value, "__module__", None) or "builtins"):
            raise TypeError("only its name would arrive")  # as of a function under `functools.cache`
        return (
            parts if isinstance(parts, str) else self.describe((*parts[:3], *(list(each or ()) for each in parts[3:5])))
        )

    def _definition(self, value: ModuleType | type | FunctionType) -> Any:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if not self._is_users(module) and not (isinstance(value, FunctionType) and "<locals>" in value.__qualname__):
            return module, getattr(value, "__qualname__", None)
        if (place := next((place for place, each in enumerate(self._seen) if each is value), None)) is not None:
            return "again", place
        self._seen.append(value)
        if self._is_users(module) and module in sys.modules:
            self.modules.add(module)
        if isinstance(value, FunctionType):
            used = {name: value.__globals__[name] for name in _globals(value.__code__) if name in value.__globals__}
            cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
            used |= {name: cell.cell_contents for name, cell in cells}
            return self.describe((value.__code__, value.__defaults__, value.__kwdefaults__)), self._variables(used)
        members = {name: each for name, each in vars(value).items() if _is_written(name, each)}
        if isinstance(value, type) and issubclass(value, BaseModel):
            fields: dict[str, Any] = {**value.model_fields, **value.__private_attributes__}
            members |= {name: (field.default, field.default_factory) for name, field in fields.items()}
        return self.describe(getattr(value, "__bases__", ())), self._variables(members)

    def _variables(self, values: dict[str, Any]) -> Any:
        described = []
        for name in sorted(values):
            self.last_name = name
            described.append((name, self.describe(values[name])))
        return described

    def _is_users(self, module: str | None) -> bool:
        """Whether the module is a script, a notebook or a file of the user's, and not an installed library."""
        if module == "__main__" or module not in sys.modules:
            return True
        file = getattr(sys.modules[module], "__file__", None)
        return file is not None and not any(map(Path(file).is_relative_to, self._libraries))


def _globals(code: CodeType) -> set[str]:
    own = {each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return own.union(*(_globals(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_written(name: str, member: Any) -> bool:
    """Whether a member of a class or a module is the user's own, and not the bookkeeping of Python or pydantic."""
    return isinstance(member, FunctionType) or not (name.startswith("__") or name == "_abc_impl")
