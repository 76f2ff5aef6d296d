"""Downloads a file once, into the user's cache."""

import hashlib
import http.client
import os
import tarfile
import tempfile
import urllib.parse
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn

from trainers.data.pins import PINS, Pin
from trainers.errors import InputError, first_line

TIMEOUT_SECONDS = 15
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")


def cache_folder() -> Path:
    """The folder for downloads and for local copies from a remote store."""
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("ROBUST_SWEEP_CACHE") or Path(base) / "robust-sweep").absolute()


def offline_advice() -> str | None:
    """What to do about a download that has failed, if the environment says that there is no network."""
    if os.environ.get("HF_HUB_OFFLINE", "").upper() not in ("1", "ON", "YES", "TRUE"):
        return None
    return "HF_HUB_OFFLINE is set, so first run `robust-sweep fetch` on a machine with internet."


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def is_hub_id(source: str) -> bool:
    """Whether a source names a data set on the Hugging Face Hub.

    Loading a sweep makes its paths absolute, so a source that is neither absolute nor a URL is a Hub id.
    """
    return not is_url(source) and not Path(source).is_absolute()


def local_file(source: str, key: str = "data.source") -> Path:
    """The path of a source, which is first downloaded if it is a URL."""
    return download(source, key) if is_url(source) else Path(source)


def download(url: str, key: str = "data.source") -> Path:
    """The cached copy of a URL, which is fetched if there is none. `key` is the setting that errors name."""
    try:
        target, pin = _place(url), PINS.get(url)
        if not target.exists() and pin and (earlier := _place(pin.branch_url)).exists() and _matches(earlier, pin):
            with suppress(OSError):  # the cache may be read-only
                target.parent.mkdir(exist_ok=True)
                target.hardlink_to(earlier)
            return earlier
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=target.parent) as scratch:  # only whole files are cached
                file = _fetch(url, Path(scratch) / target.name)
                if pin and not _matches(file, pin):
                    raise OSError(f"the server's answer is not the pinned file, whose SHA-256 is {pin.sha256}")
                file.replace(target)
    except (OSError, ValueError, EOFError) as error:  # those of requests are OSErrors
        raise InputError(
            f"{key}: cannot download {url} ({_reason(error)}). "
            + (offline_advice() or f"Try again, or fetch it yourself and give its path as {key}.")
        ) from error
    return target


def _place(url: str) -> Path:
    name = Path(urllib.parse.urlsplit(url).path).name
    if not name.strip("."):
        raise ValueError("the URL names no file")
    return cache_folder() / "downloads" / hashlib.sha256(url.encode()).hexdigest()[:16] / name


def _matches(file: Path, pin: Pin) -> bool:
    with file.open("rb") as stream:
        return pin.sha256 is None or hashlib.file_digest(stream, "sha256").hexdigest() == pin.sha256


def _fetch(url: str, file: Path) -> Path:
    # `pooch.retrieve` would leave a file that only its owner can read, and a cache may be shared.
    from pooch import HTTPDownloader  # type: ignore[import-untyped]  # slow to import

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True)) as progress:
        HTTPDownloader(
            progressbar=_Bar(progress, f"Downloading {file.name}"),
            chunk_size=1 << 16,
            timeout=TIMEOUT_SECONDS,
            headers={"Accept-Encoding": "identity"},
            hooks={"response": _keep_as_sent},
        )(url, str(file), None)
    if file.suffix.lower() == ".zip" and not zipfile.is_zipfile(file):
        raise OSError("the server's answer is not a zip archive")
    if file.name.lower().endswith(TAR_SUFFIXES) and not tarfile.is_tarfile(file):
        raise OSError("the server's answer is not a tar archive")
    return file


def _keep_as_sent(response: Any, **_: Any) -> None:
    """Makes requests refuse a body that is cut short, and leave a compressed one as it is."""
    response.raw.enforce_content_length = True  # the default only from urllib3 2
    response.raw.headers.discard("Content-Encoding")  # some servers set it on a .gz file


class _Bar:
    """A rich progress bar with the interface that pooch expects."""

    def __init__(self, progress: Progress, description: str) -> None:
        self._progress, self._task = progress, progress.add_task(description, total=None)
        self.total = 0  # pooch sets it, to 0 if the server gives no size

    def update(self, size: int) -> None:
        self._progress.update(self._task, total=self.total or None, advance=size)

    def reset(self) -> None:
        if self.total:
            self._progress.update(self._task, completed=0)

    def close(self) -> None:
        pass


def _reason(error: BaseException) -> str:
    """The first cause of a failed download, which requests wraps in several errors of its own."""
    if isinstance(error, http.client.IncompleteRead):
        return "the connection closed before the end of the file"
    if cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        return _reason(cause)
    return first_line(error).partition(" for url: ")[0]
