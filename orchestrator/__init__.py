"""What runs, where, and what it shows. The names in `__all__` are the public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from orchestrator.commands.discover import discover
    from orchestrator.commands.evaluate import evaluate
    from orchestrator.commands.run import run_sweep
    from orchestrator.config.sweep_file import load_sweep
    from orchestrator.planning.plan import plan_sweep
    from orchestrator.results.files import load_results
    from orchestrator.results.frames import to_frame
    from trainers.errors import InputError
    from trainers.methods.base import Evidence, Method, Weighting
    from trainers.training.batch import Batch
    from trainers.training.objective import Objective

__all__ = [
    "Batch",
    "Evidence",
    "InputError",
    "Method",
    "Objective",
    "Weighting",
    "discover",
    "evaluate",
    "load_results",
    "load_sweep",
    "plan_sweep",
    "run_sweep",
    "to_frame",
]

# Imported on first use, so that `--help` and Ray's workers load only what they need.
_HOMES = {
    "Batch": "trainers.training.batch",
    "Evidence": "trainers.methods.base",
    "InputError": "trainers.errors",
    "Method": "trainers.methods.base",
    "Objective": "trainers.training.objective",
    "Weighting": "trainers.methods.base",
    "discover": "orchestrator.commands.discover",
    "evaluate": "orchestrator.commands.evaluate",
    "load_results": "orchestrator.results.files",
    "load_sweep": "orchestrator.config.sweep_file",
    "plan_sweep": "orchestrator.planning.plan",
    "run_sweep": "orchestrator.commands.run",
    "to_frame": "orchestrator.results.frames",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
