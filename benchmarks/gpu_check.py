"""`make gpu-check`: runs the CUDA tests and the training benchmark, without downloads, and stops within ten minutes."""

import argparse
import os
import signal
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIMIT_SECONDS = 570
NEEDED = ("torch", "transformers", "accelerate", "peft", "pytest")
WHOLE_INSTALL = ("ray", "mlflow", "pydantic", "hypothesis")
TINY = "google/bert_uncased_L-2_H-128_A-2"
PYTEST = ["pytest", "-q", "-p", "no:cacheprovider"]


def why_no_sweep() -> str | None:
    """Why the tests of the methods and of a whole sweep cannot run here, if they cannot."""
    from huggingface_hub import try_to_load_from_cache

    if missing := [name for name in WHOLE_INSTALL if not find_spec(name)]:
        return f"it needs {', '.join(missing)}"
    return None if isinstance(try_to_load_from_cache(TINY, "config.json"), str) else f"{TINY} is not downloaded"


def outcome(arguments: list[str], seconds: float) -> str:
    """Runs a Python module for at most so long."""
    if seconds <= 0:
        return "ran out of time"
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1"}
    process = subprocess.Popen([sys.executable, "-m", *arguments], cwd=ROOT, env=environment, start_new_session=True)
    try:
        return "failed" if process.wait(seconds) else "passed"
    except subprocess.TimeoutExpired:
        return "ran out of time"
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)  # with its workers
            process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without-gpu", action="store_true", help="try the check itself on the CPU, with BERT-tiny")
    rehearsal, deadline = parser.parse_args().without_gpu, time.monotonic() + LIMIT_SECONDS
    if missing := [name for name in NEEDED if not find_spec(name)]:
        sys.exit(f"{sys.executable} lacks {', '.join(missing)}. Install that, or name another Python with PYTHON=.")
    if rehearsal:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    import torch

    if not rehearsal and not torch.cuda.is_available():
        sys.exit(f"There is no GPU: torch {torch.__version__}, in {sys.executable}, finds no CUDA device.")

    steps = {
        "tests/cuda/test_bare.py": [*PYTEST, "--noconftest", "tests/cuda/test_bare.py"],
        "the training benchmark": ["benchmarks.training", *(["tiny", "--steps", "5"] if rehearsal else [])],
    }
    if not (left_out := "it needs a GPU" if rehearsal else why_no_sweep()):
        steps["tests/cuda/test_cuda.py"] = [*PYTEST, "tests/cuda/test_cuda.py"]
    outcomes = {name: outcome(arguments, deadline - time.monotonic()) for name, arguments in steps.items()}

    print(f"\nOn {'the CPU, which shows nothing about a GPU' if rehearsal else torch.cuda.get_device_name()}:")
    for name, each in outcomes.items():
        print(f"  {name}: {each}")
    if left_out:
        print(f"  tests/cuda/test_cuda.py: not run, since {left_out}")
    sys.exit(set(outcomes.values()) != {"passed"})


if __name__ == "__main__":
    main()
