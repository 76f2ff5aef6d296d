import shutil

import pytest

from . import studies


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A folder with the study, and what the released code made of it: see `as_released.roots`."""
    try:
        release = studies.unpack_release(tmp_path_factory.mktemp("release"))
    except LookupError as error:
        pytest.skip(str(error))
    folder = studies.write_study(tmp_path_factory.mktemp("released"))
    studies.run_as_released(release, "roots", folder)
    shutil.copytree(folder / "runs", folder / "untouched")
    return folder


@pytest.fixture(scope="session")
def differences():
    """Lists the values of the release's JSON that today's lacks or has changed. New keys are allowed."""

    def differences(old, new, path="", tolerance=0):
        if isinstance(old, dict) and isinstance(new, dict):
            lost = [f"{path}/{key} is gone" for key in old if key not in new]
            return lost + [
                each
                for key in old
                if key in new
                for each in differences(old[key], new[key], f"{path}/{key}", tolerance)
            ]
        if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            return [each for i in range(len(old)) for each in differences(old[i], new[i], f"{path}/{i}", tolerance)]
        near = isinstance(old, float) and isinstance(new, float) and abs(old - new) <= tolerance
        return [] if old == new or near else [f"{path} was {old!r}, and is {new!r}"]

    return differences
