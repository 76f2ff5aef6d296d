"""A model's files: which it needs, their download from the Hugging Face Hub, and their hash."""

import hashlib
from pathlib import Path

from trainers.data.download import offline_advice
from trainers.errors import InputError, first_line
from trainers.models.pooling import MODULES

_SAFETENSORS = ("model*.safetensors",)
_PICKLES = ("pytorch_model*.bin",)
_VOCABULARY = ("tokenizer.json", "vocab.txt", "vocab.json", "*.model")
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.codes")


def weight_files(folder: Path) -> list[Path]:
    return _files(folder, _SAFETENSORS) or _files(folder, _PICKLES)


def needed_files(folder: Path) -> list[Path]:
    return sorted(_files(folder, _SMALL_FILES) + weight_files(folder))


def further_file(model: str, folder: Path, name: str) -> Path | None:
    """A file that the first download leaves out, or that another program's did. The Hub is asked only once."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    file, commit = folder / name, folder.name
    if file.is_file():
        return file
    if Path(model).is_absolute() or try_to_load_from_cache(model, name, revision=commit) is not None:
        return None
    try:
        return Path(hf_hub_download(model, name, revision=commit))
    except RemoteEntryNotFoundError:
        return None
    except LocalEntryNotFoundError:  # offline
        if name == MODULES and not model.startswith("sentence-transformers/"):
            return None
        raise


def snapshot(name: str, revision: str | None) -> Path:
    """The folder of a Hub model in the cache, to which it is downloaded if need be."""
    from huggingface_hub import HfApi, snapshot_download, try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(config, str) and not lacking(Path(config).parent):
            return Path(config).parent
        listing = HfApi().model_info(name, revision=revision, timeout=15).siblings or []
        safe = any(file.rfilename.startswith("model") and file.rfilename.endswith(".safetensors") for file in listing)
        patterns = [*_SMALL_FILES, *(_SAFETENSORS if safe else _PICKLES)]
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"))
    except Exception as error:  # the Hub's client raises those of its HTTP library too
        causes = (error, error.__cause__)
        if any(isinstance(each, GatedRepoError) for each in causes):
            raise InputError(
                f"model.name: {name!r} is a gated model. Ask for access on its page on the Hugging Face Hub, "
                "and set HF_TOKEN to a token of the account that has it."
            ) from error
        advice = offline_advice() or "Check the name and the connection."
        if any(isinstance(each, RepositoryNotFoundError) for each in causes):
            advice = "Check the name. If the model is private, set HF_TOKEN to a token that can read it."
        raise InputError(
            f"model.name: {name!r} is not a folder, and does not load from the Hugging Face Hub "
            f"({first_line(error)}). {advice}"
        ) from error


def lacking(folder: Path) -> str | None:
    needed = {"config.json": ("config.json",), "weights": _SAFETENSORS + _PICKLES, "tokenizer": _VOCABULARY}
    return next((what for what, patterns in needed.items() if not _files(folder, patterns)), None)


def _files(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})


def hash_files(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in _files(folder, _SMALL_FILES + _SAFETENSORS + _PICKLES):
        with file.open("rb") as stream:
            digest.update(file.name.encode() + hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()
