import pytest

from orchestrator import InputError, load_sweep, plan_sweep

HEAD = "from orchestrator import *\nclass Mine(Method):\n    name = 'mine'\n"
LOSS = "    def loss(self, batch): return batch.losses.max()\n"


@pytest.fixture
def load(tmp_path):
    def load(source, *overrides):
        (tmp_path / "mine.py").write_text(source)
        return load_sweep("quickstart", [f"plugins={tmp_path / 'mine.py'}", "methods={mine: {}}", *overrides])

    return load


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(:\n", r"does not load: SyntaxError.*line 1"),
        ("x = 1\nimport nowhere_at_all\n", r"ModuleNotFoundError.*\(mine\.py, line 2\)"),
        ("x = 1\n", "defines no subclass of Method"),
        (HEAD, "overrides neither"),
        (HEAD.replace("'mine'", "'jtt'") + LOSS, "'jtt', which is taken"),
        (HEAD + LOSS + "    needs = {'group'}\n", "Did you mean 'groups'"),
        (HEAD + LOSS + "    needs = 'groups'\n", "Write a set"),
        (HEAD + LOSS + "    seed: int = 0\n", "a setting named 'seed'"),
        (HEAD + LOSS + "    strength: float\n", r"methods\.mine\.strength: is required"),
    ],
)
def test_a_faulty_plug_in_is_refused_with_the_cause(load, source, message):
    with pytest.raises(InputError, match=message):
        load(source)


def test_a_plug_in_is_given_only_what_it_declares(load, tiny, tmp_path):
    told = "    def check(self, e): raise InputError(f'{e.groups is None} {e.validation is None}')\n"
    for needs, missing in [
        ("set()", "True True"),
        ("{'groups'}", "False True"),
        ("{'validation_groups'}", "True False"),
    ]:
        with pytest.raises(InputError, match=rf"methods\.mine: {missing}"):
            plan_sweep(load(f"{HEAD}{LOSS}{told}    needs = {needs}\n"), tmp_path)


def test_a_plug_in_keeps_a_name_that_a_built_in_method_took_later(tmp_path):
    (tmp_path / "mine.py").write_text(HEAD.replace("'mine'", "'debias'") + LOSS + "    summary = 'is mine'\n")
    sweep = load_sweep("quickstart", [f"plugins={tmp_path / 'mine.py'}", "methods={debias: {}}"])
    assert sweep.points[0].method.stage_names() == ("prepare", "encode", "final", "score")
    assert sweep.protocol()["debias"]["summary"] == "is mine"
