"""The data and sweeps that both the released code and today's code run, and readers for what they leave in ROOT.

The release imports this file too, so it may use only the public API, the CLI and the files under ROOT.
"""

import csv
import hashlib
import io
import json
import os
import subprocess
import sys
import tarfile
from collections import defaultdict
from importlib.metadata import entry_points
from pathlib import Path

from click.testing import CliRunner

from orchestrator import load_sweep, plan_sweep, run_sweep

RELEASE = "9da5639"
HERE = Path(__file__).parent
CHECKOUT = HERE.parents[1]

# The Hub commit is part of every key.
MODEL = {
    "name": "google/bert_uncased_L-2_H-128_A-2",
    "revision": "30b0a37ccaaa32f332884b96992754e246e48c5f",
    "max_length": 32,
}

# Its bytes are part of its keys, so it is a string, which no formatter changes.
PLUGIN = """import os
from pathlib import Path

import orchestrator


class Squared(orchestrator.Method):
    name = "squared"
    power: float = 2

    def loss(self, batch):
        if witness := os.environ.get("WORKER_WITNESS"):
            Path(witness).write_text(orchestrator.__file__)
        return batch.losses.pow(self.power).mean()
"""

# Settings under which each method has work to do on a hundred rows.
METHODS = {
    "erm": {},
    "jtt": {"lambda_up": 3},
    "jttm": {"lambda_up": 3, "rule": "quantile", "alpha": 0.2},
    "jtt_denoised": {"folds": 2},
    "group_dro": {"step_size": 0.5},
    "q_diversity": {"step_size": 0.5, "minority_share": 0.3},
    "cvar_dro": {},
    "lff": {},
    "eiil": {"step_size": 0.5},
    "ssa": {"step_size": 0.5, "threshold": 0.5, "folds": 2},
    "rwy": {},
    "suby": {},
    "rwg": {},
    "subg": {},
    "spectral_decoupling": {},
    "predict_interpolate": {},
    "dfr": {"c": 1, "repeats": 2},
    "afr": {},
    "squared": {},
}
# Overrides under which rounding stays small. In bf16 it grows as large as a mistake would. And with fewer rows than
# features all rows of a class are equally far from its mean, so rounding alone decides which a quantile flags.
STEADY = ["train.precision=fp32", "methods.jttm={lambda_up: 3, df: 130}"]  # which flags some errors, and not all
SPLIT_SIZES = {"train": 96, "validation": 48, "test": 48}


def write_csv(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def read_csv(file):
    with file.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def reviews(size, noun):
    """One label in eleven goes against its text, so that a first model has errors."""
    return [
        {
            "text": f"{'so ' * (i % 4)}{'good' if i % 3 else 'bad'} {noun} {i}",
            "label": "ab"[(i % 3 > 0) ^ (i % 11 == 0)],
            "segment": "xy"[i % 5 < 2],
            "genre": i % 2,
        }
        for i in range(size)
    ]


def write_study(folder):
    """Writes the data, the plug-in and three sweep files: `every`, `curves` and `shifted`."""
    for (split, size), noun in zip(SPLIT_SIZES.items(), ("film", "book", "play"), strict=True):
        write_csv(folder / "data" / f"{split}.csv", reviews(size, noun))
    write_csv(folder / "songs.csv", reviews(30, "song"))
    write_csv(folder / "meals.csv", reviews(20, "meal"))
    (folder / "squared.py").write_bytes(PLUGIN.encode())

    data = {"source": "data", "text": "text", "groups": {"columns": "segment"}}
    train = {"epochs": 2, "batch_size": 16, "lr": 1e-3}
    shared = {
        "data": data,
        "model": MODEL,
        "train": train,
        "identify": {"epochs": 1},
        "resources": {"cpus_per_worker": 1, "gpus_per_worker": 0},  # the number of threads changes rounding
    }
    sweeps = {
        "every": {"data": data | {"environment": "genre"}, "plugins": ["squared.py"], "methods": METHODS},
        # Adam's first steps follow the sign of each gradient, which magnifies a CPU's rounding. SGD's do not.
        "curves": {
            "model": MODEL | {"dropout": 0},
            "train": train | {"optimizer": "sgd", "lr": 0.01, "clip_norm": 1, "precision": "fp32"},
            "methods": {name: METHODS[name] for name in ("erm", "jtt", "group_dro", "q_diversity", "lff")},
        },
        "shifted": {
            "data": data | {"ood": {"songs": "songs.csv"}},
            "seeds": [0, 1],
            "methods": {name: METHODS[name] for name in ("erm", "jttm", "dfr", "afr")}
            | {"jtt": {"lambda_up": [2, 3]}, "jtt_denoised": {"folds": 2, "train": {"lr": 5e-4}}},
            "select": {"checkpoint": "best"},
        },
    }
    for name, keys in sweeps.items():
        (folder / f"{name}.yaml").write_text(json.dumps(shared | keys))
    return folder


READY_SWEEPS = {
    "biased_sst_cpu": "sst",
    "biased_sst_noise": "sst",
    "biased_sst_table1": "sst",
    "civilcomments_mixing": "comments.csv",
    "civilcomments_table2": "comments.csv",
    "fever_jttm": "claims",
    "fever_noise": "claims",
    "multinli_alpha": "nli",
    "multinli_jttm": "nli",
    "multinli_mixing": "nli",
    "multinli_noise": "nli",
    "multinli_table2": "nli",
    "multinli_table4": "nli",
    "quickstart": None,  # it makes its own data
    "sst2_table4": "sst",
}


def _only(*methods):
    """Overrides that leave these methods, with their defaults. A sweep refuses a key that none of them uses."""
    unused = {"data.environment": "predict_interpolate", "plugins": "squared"}
    removed = [f"{key}=null" for key, user in unused.items() if user not in methods]
    return [f"methods={json.dumps({name: {} for name in methods})}", "identify=null", *removed]


_FEW = _only("erm", "jttm", "group_dro", "lff", "afr", "squared")
VARIANTS = {
    **{f"{name} by default": _only(name) for name in METHODS},
    "every method": [],
    "label noise": [*_FEW, "data.label_noise=[0.1, 0.2]"],
    "paper head": [*_FEW, "model.head=paper"],
    "dropout": [*_FEW, "model.dropout=0.2"],
    "row limit": [*_FEW, "data.limit={train: 60}"],
    "sgd first": [*_FEW, "identify={optimizer: sgd}", "seeds=[3]"],
    "model in a folder": [*_FEW, "model={name: FOLDER/encoder}"],
}


def write_stand_ins(folder):
    """A few rows in the layout of each preset that a ready sweep uses, and a model that can be planned with."""
    identities = ("male", "female", "LGBTQ", "christian", "muslim", "other_religions", "black", "white")
    comments = []
    for split, size in SPLIT_SIZES.items():
        rows = range(size)
        claims = [f"The -LRB- {split} -RRB- tower {i} was {'never ' * (i % 4 == 0)}sold ." for i in rows]
        evidence = [f"Report {i % 7} says so ." for i in rows]
        verdicts, relations = ("SUPPORTS", "REFUTES", "NOT ENOUGH INFO"), ("entailment", "contradiction", "neutral")
        tables = {
            "sst": [{"sentence": f"a {split} film {i}", "label": i % 2} for i in rows],
            "claims": [{"claim": claims[i], "evidence": evidence[i], "label": verdicts[i % 3]} for i in rows],
            "nli": [{"hypothesis": claims[i], "premise": evidence[i], "label": relations[i % 3]} for i in rows],
        }
        for name, table in tables.items():
            write_csv(folder / name / f"{split}.csv", table)
        comments += [
            {"comment_text": f"a {split} comment {i}", "split": split, "toxicity": (0.1, 0.2, 0.7)[i % 3]}
            | {"identity_any": int(i % 10 < 8)}
            | {name: int(i % 10 == place) for place, name in enumerate(identities)}
            for i in rows
        ]
    write_csv(folder / "comments.csv", comments)

    (folder / "encoder").mkdir()
    (folder / "encoder/config.json").write_bytes(b'{"model_type": "bert"}')
    (folder / "encoder/vocab.txt").write_bytes(b"[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n")
    (folder / "encoder/model.safetensors").write_bytes((2).to_bytes(8, "little") + b"{}")
    return folder


def planned_keys(plan):
    """The keys that are known before anything trains, by step. This is the one use of a private name."""
    keys = defaultdict(set)
    for step in plan.steps():
        if step.stage:
            keys[step.name].add(step.stage.key)
    return keys


def key_digests(case, folder):
    """For each step of a ready sweep or a variant of `every`: how many keys it has, and a hash of them."""
    if case in READY_SWEEPS:
        # Without pruning, the plan holds the whole grid. The keys of a sweep with `ood` depend on what is stored.
        overrides = [f"model.name={MODEL['name']}", f"model.revision={MODEL['revision']}", "search=null"]
        overrides += ["data.ood=null"]
        if source := READY_SWEEPS[case]:
            overrides += [f"data.source={folder / source}"]
        sweep = load_sweep(case, overrides)
    else:
        sweep = load_sweep(folder / "every.yaml", [each.replace("FOLDER", str(folder)) for each in VARIANTS[case]])
    return {
        step: f"{len(keys)} {hashlib.sha256(' '.join(sorted(keys)).encode()).hexdigest()[:16]}"
        for step, keys in planned_keys(plan_sweep(sweep, folder / "empty")).items()
    }


def loss_curves(folder):
    """Runs `curves`, and gives each method's loss at every step of its final training."""
    results = run_sweep(load_sweep(folder / "curves.yaml"), folder / "curves", progress=False)
    curves = {}
    for trial in results["trials"]:
        manifest = json.loads((folder / "curves/store/train" / trial["training"] / "manifest.json").read_text())
        curves[trial["method"]] = [point["loss"] for point in manifest["info"]["curve"]]
    return curves


def command(*arguments):
    """Runs `robust-sweep` in this process, and gives what it printed."""
    (program,) = entry_points(group="console_scripts", name="robust-sweep")
    result = CliRunner().invoke(program.load(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def unpack_release(folder):
    """Raises LookupError without git, or in a checkout that lacks the commit."""
    try:
        archive = subprocess.run(["git", "archive", RELEASE], cwd=CHECKOUT, capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise LookupError(f"the released code needs git, and a clone that has commit {RELEASE}") from error
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        tar.extractall(folder)
    return folder


def run_as_released(release, task, folder):
    """Runs a task of `as_released.py` in `folder`, in a process that imports the packages from `release`."""
    script = [sys.executable, HERE / "as_released.py", task, release]
    subprocess.run(script, cwd=folder, env=os.environ | {"PYTHONPATH": str(release)}, check=True, timeout=900)
