"""Methods that are given as classes, as from a notebook's cells."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import InputError, Method, load_sweep
from orchestrator.config.sweep import build_sweep
from trainers.errors import TrainingError
from trainers.methods.plugins import available_methods

CELL = """
import re
import numpy as np
from orchestrator import Method
SCALE, WORDS, TABLE, PATTERN, UNUSED = 2, {"no", "not", "never"}, np.arange(3), re.compile("a+"), 0
def scaled(value, offset=1):
    return SCALE * value + offset + len(WORDS) + TABLE.sum() if PATTERN else scaled(value)
class Mine(Method):
    name = "mine"
    needs = {"identification", "groups"}
    power: float = 1
    _floor = 0.5
    def loss(self, batch):
        return scaled(batch) ** self.power
"""
BASE = {"data": {"preset": "synthetic"}, "model": {"name": "a/b"}, "methods": {"mine": {}}}


def cell(code, file="<cell 1>"):
    exec(compile(code, file, "exec"), names := {"__name__": "__main__"})
    return names


def portable(kind):
    return load_sweep(BASE | {"plugins": [kind]}).points[0].portable


def key(code, file="<cell 1>"):
    return portable(cell(code, file)["Mine"]).identity()["version"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("** self.power", "* self.power"),
        ("SCALE * value", "SCALE - value"),
        ("= 2,", "= 3,"),
        ('"never"', '"none"'),
        ("arange(3)", "arange(1, 4)"),
        ('"a+"', '"b+"'),
        ("_floor = 0.5", "_floor = 0.6"),
        ("offset=1", "offset=2"),
        (', "groups"', ""),
    ],
)
def test_the_key_changes_with_the_code_and_the_values_that_it_uses(old, new):
    assert key(CELL.replace(old, new)) != key(CELL)


def test_the_key_ignores_the_cell_comments_and_other_variables():
    assert key("# a comment\n\n" + CELL.replace('"), 0', '"), 1'), "<cell 9>") == key(CELL)


def test_loading_leaves_the_class_bound_to_the_notebooks_variables():
    names = cell(CELL)
    before = portable(names["Mine"])
    names["SCALE"] = 10
    assert (before.build().loss(1), portable(names["Mine"]).build().loss(1), names["Mine"]().loss(1)) == (9, 17, 17)


def test_another_process_finds_the_same_key_and_runs_a_class_whose_module_it_lacks(tmp_path, monkeypatch):
    (tmp_path / "my_methods.py").write_text(CELL)
    monkeypatch.syspath_prepend(tmp_path)
    sweep = load_sweep(BASE | {"plugins": importlib.import_module("my_methods").Mine})
    del sys.modules["my_methods"]
    code = f"""{CELL}
from orchestrator import load_sweep
print(load_sweep({BASE} | dict(plugins=Mine)).points[0].portable.identity()["version"])
"""
    stored = f"from orchestrator import load_sweep\nprint(load_sweep({sweep.resolved()}).points[0].method.loss(1))\n"
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    done = subprocess.run([sys.executable, "-c", stored + code], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["9", sweep.points[0].portable.identity()["version"]], done.stderr


def test_a_class_from_a_function_takes_only_the_variables_that_it_uses():
    def make(scale):
        unrelated = sys.stdin  # noqa: F841

        class Mine(Method):
            name = "mine"

            def loss(self, batch):
                return scale * batch + (super().loss(batch) if batch < 0 else 0)

        return portable(Mine)

    assert (make(2).build().loss(3), make(2).identity() == make(2).identity() != make(3).identity()) == (6, True)


def test_a_fault_in_the_class_gives_its_function_and_line():
    method = portable(cell(CELL)["Mine"])
    with pytest.raises(TrainingError, match=r"TypeError.*\(scaled, line 7\)"), method.blamed():
        method.build().loss(None)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (CELL + "Mine = Mine()", "Give the class itself"),
        (CELL.replace('name = "mine"', ""), "needs a line such as"),
        (CELL.replace('"mine"', '"jtt"'), "the class Mine defines 'jtt', which is taken"),
        (CELL.replace("def loss", "def los"), "plugins: Mine overrides neither"),
        (CELL + "import threading; SCALE = threading.Lock()", "uses 'SCALE', which cannot be sent"),
        (CELL + "import functools; scaled = functools.cache(scaled)", "uses 'scaled', which cannot be sent"),
    ],
)
def test_a_faulty_class_is_refused_with_the_cause(code, message):
    with pytest.raises(InputError, match=message):
        portable(cell(code)["Mine"])


def test_a_recorded_sweep_says_why_its_class_is_gone():
    resolved = load_sweep(BASE | {"plugins": cell(CELL)["Mine"]}).resolved()
    header, _, rest = (file := Path(resolved["plugins"][0])).read_bytes().partition(b"\n")
    file.write_bytes(json.dumps(json.loads(header) | {"python": "3.1"}).encode() + b"\n" + rest)
    with pytest.raises(InputError, match=r"made under Python 3\.1,"):
        available_methods([str(file)])
    file.unlink()
    with pytest.raises(InputError, match="the class Mine came from a Python program"):
        build_sweep(resolved)
