import ast
from pathlib import Path

from orchestrator.cluster import ray_private

TOP = Path(__file__).parents[3]


def private_names(file):
    """Imports from Ray with a part that begins with an underscore, and Ray's internal resources."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            paths = (".".join(filter(None, [getattr(node, "module", None), each.name])) for each in node.names)
            yield from (path for path in paths if path.startswith("ray.") and "._" in path)
        elif isinstance(node, ast.Constant) and "__internal" in str(node.value):
            yield node.value


def test_one_file_has_every_private_name_of_rays():
    files = [file for package in ("orchestrator", "trainers", "benchmarks") for file in (TOP / package).rglob("*.py")]
    assert [file.name for file in files if list(private_names(file))] == ["ray_private.py"]


def test_the_installed_ray_still_has_the_settings_that_it_changes():
    """To set a name that Ray has dropped would raise nothing, and Ray would listen on the network."""
    from ray._private import auto_init_hook, node, ray_constants, utils

    tree = ast.parse(Path(ray_private.__file__).read_text("utf-8"))
    targets = [target for node in ast.walk(tree) if isinstance(node, ast.Assign) for target in node.targets]
    changed = {target.attr for target in targets if isinstance(target, ast.Attribute)}
    defined = "".join(Path(each.__file__).read_text("utf-8") for each in (auto_init_hook, node, ray_constants, utils))
    assert len(changed) == 6
    assert all(f"\n{name} = " in defined or f"def {name}(" in defined for name in changed)
