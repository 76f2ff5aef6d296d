"""Finds what `clean` may remove from a ROOT."""

from collections import defaultdict
from dataclasses import dataclass, field

from orchestrator.results.files import read_results
from orchestrator.stages.base import find_stage, stage_kinds
from orchestrator.stages.model_files import MODEL_KIND
from orchestrator.store.claims import claimed
from orchestrator.store.manifest import MANIFEST
from orchestrator.store.root import Root
from orchestrator.store.stages import SCRATCH, STORE, Store
from trainers.errors import InputError

UNSELECTED = "Weights that no sweep selected"
LEFTOVERS = "Leftovers of abandoned work"
CACHES = "Outputs of frozen layers"
MODEL_COPIES = "Pretrained models copied for a cluster"


@dataclass(frozen=True)
class Item:
    kind: str
    path: str  # within ROOT
    size: int
    label: str = ""


@dataclass
class Cleaning:
    items: list[Item] = field(default_factory=list)
    kept_models: int = 0
    unfinished: list[str] = field(default_factory=list)  # sweeps, whose stages are all left alone


def find_removable(root: Root) -> Cleaning:
    if STORE not in (names := root.folders()):
        raise InputError(f"There is no {root.shown(STORE)}. Give the folder that `run` had as --out.")
    store, cleaning = Store(root), Cleaning()
    contents: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for path, size in root.sizes(STORE, recursive=True).items():
        if len(parts := path.split("/")) == 3:
            contents[parts[0], parts[1]][parts[2]] = size

    needed, selected, labels = set(), set(), {}
    for name in (name for name in names if name != STORE):
        if keys := claimed(root, name):
            needed |= keys
            cleaning.unfinished.append(name)
        elif scratch := root.sizes(f"{name}/{SCRATCH}", recursive=True):
            cleaning.items.append(Item(LEFTOVERS, f"{name}/{SCRATCH}", sum(scratch.values())))
        results = read_results(root, name)
        for trial in results.trials if results else []:
            params = "".join(f" {key}={value}" for key, value in trial.params.items())
            labels[trial.training] = f"{name}: {trial.method}{params} seed={trial.seed}" + f" fold={trial.fold}" * bool(
                trial.fold
            )
            if (trial.selected or trial.selected_in_fold) and trial.training:
                if model := find_stage(store, trial.training):
                    selected.update(model.type.kept_with(model.id, store))
                elif any(key == trial.training and key not in needed for _, key in contents):
                    raise InputError(
                        f"The manifest of a model that {name} selected ({trial.training}) is missing or damaged, so "
                        "it is not known which weights to keep. Run that sweep again first."
                    )

    kinds = stage_kinds()  # other folders, such as a newer release's, are left alone
    for (kind, key), files in sorted(contents.items()):
        folder = f"{STORE}/{kind}/{key}"
        if key in needed or kind not in (*kinds, MODEL_KIND):
            continue
        if kind == MODEL_KIND or MANIFEST not in files:
            cleaning.items.append(Item(MODEL_COPIES if kind == MODEL_KIND else LEFTOVERS, folder, sum(files.values())))
            continue
        if kinds[kind].is_cache:
            cleaning.items.append(Item(CACHES, folder, sum(files.values())))
            continue
        cleaning.items += [Item(LEFTOVERS, f"{folder}/{name}", size) for name, size in files.items() if name[0] == "."]
        if weights := [name for name in files if name.startswith(kinds[kind].removable)]:
            if key in selected:
                cleaning.kept_models += 1
            else:
                label = labels.get(key, "a first model, or no longer in any sweep")
                cleaning.items += [Item(UNSELECTED, f"{folder}/{name}", files[name], label) for name in weights]
    return cleaning
