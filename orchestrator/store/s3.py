"""S3 as pyarrow's file system, within what a policy for one prefix allows.

Such a policy refuses every question about the bucket itself, and any write above the prefix.
"""

import os
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import quote

from pyarrow import fs

from trainers.errors import InputError, first_line

POLICY_ADVICE = "The policy must allow s3:ListBucket, s3:GetObject, s3:PutObject and s3:DeleteObject under the prefix."


class S3(fs.SubTreeFileSystem):  # type: ignore[misc]
    """Its paths are `BUCKET/KEY`, and `base` is that of the URL."""

    def __init__(self, url: str) -> None:
        # AWS's client would ask the cloud's metadata address for a role, on a laptop too.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        place, mark, options = url.partition("?")
        try:
            filesystem, self.base = fs.FileSystem.from_uri(quote(place, safe=":/") + mark + options)
        except (OSError, ValueError) as error:
            raise InputError(f"{url} cannot be opened: {first_line(error)}") from error
        super().__init__("", filesystem)
        self._url = url

    def __reduce__(self) -> tuple[Callable[[str], "S3"], tuple[str]]:
        return connected, (self._url,)

    def create_dir(self, path: str, *, recursive: bool = True) -> None:
        """S3 needs no folders. For Ray Train, pyarrow would ask for the bucket and mark each one from the top down."""

    def get_file_info(self, paths_or_selector: Any) -> Any:
        try:
            return super().get_file_info(paths_or_selector)
        except OSError as error:
            if not (is_denied(error) and isinstance(paths_or_selector, str) and "/" in paths_or_selector):
                raise
            return self._as_listed(paths_or_selector)

    def open_input_file(self, path: str) -> Any:
        try:
            return super().open_input_file(path)
        except OSError as error:
            if not is_denied(error):
                raise
            if self._as_listed(path).type != fs.FileType.File:
                raise FileNotFoundError(path) from error
            return super().open_input_file(path)  # it may have been written just now

    def delete_dir(self, path: str) -> None:
        try:
            super().delete_dir(path)
        except OSError as error:  # it first asks for a file of that name. This way leaves empty folders.
            if not is_denied(error):
                raise
            for each in super().get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True)):
                if each.is_file:
                    self.delete_file(each.path)

    def _as_listed(self, path: str) -> fs.FileInfo:
        """A server may say "denied" for "not found", to whoever may not list the whole bucket."""
        beside = super().get_file_info(fs.FileSelector(path.rpartition("/")[0], allow_not_found=True))
        return next((each for each in beside if each.path == path), fs.FileInfo(path, fs.FileType.NotFound))

    def check_access(self) -> None:
        """Refuses a bucket that is not there, and a prefix that cannot be listed."""
        bucket = self.base.partition("/")[0]
        try:
            if self.get_file_info(fs.FileSelector(self.base, allow_not_found=True)):
                return
        except OSError as error:
            advice = "Check the address and your AWS credentials." + f" {POLICY_ADVICE}" * is_denied(error)
            raise InputError(
                f"s3://{self.base} cannot be reached: {first_line(error).rstrip('.')}. {advice} "
                "To use an EC2 machine's role, set AWS_EC2_METADATA_DISABLED=false."
            ) from error
        try:
            missing = self.get_file_info(bucket).type == fs.FileType.NotFound
        except OSError:  # only a bucket that is there has a policy
            return
        if missing:
            raise InputError(f"There is no bucket {bucket!r}. Create it first.")


def is_denied(error: OSError) -> bool:
    """pyarrow has one type for all of S3's errors."""
    return "ACCESS_DENIED" in str(error)


@cache
def connected(url: str) -> S3:
    return S3(url)
