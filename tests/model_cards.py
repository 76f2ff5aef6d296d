"""Runs a model card's code as a reader would."""

import re

import pytest


def classify_of(card, folder):
    """The `classify` that the card's Python code defines, with `folder` in the place of its FOLDER."""
    (code,), names = re.findall(r"```python\n(.*?)```", card, re.DOTALL), {}
    assert set(re.findall(r"^(?:from|import) (\w+)", code, re.MULTILINE)) <= {
        *("json", "pathlib"),
        *("safetensors", "torch", "transformers"),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder.parent)
        exec(code.replace("FOLDER", folder.name), names)
    return names["classify"]
