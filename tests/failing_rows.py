"""Synthetic rows for the tests of `discover`."""

import shlex

import numpy as np
import pandas as pd
from click.testing import CliRunner

from orchestrator.cli import main

WORDS = [first + second for first in ("ba", "do", "ki", "mu", "ne", "so", "ta", "vi") for second in "bdfgklmnprstvz"]


def failing_rows(count=600, seed=0):
    """`answer` is right nine times in ten, but always wrong on ham with the word "never"."""
    random = np.random.default_rng(seed)
    label = random.choice(["ham", "spam"], count)
    cued = random.random(count) < np.where(label == "ham", 0.15, 0.95)
    texts = [
        " ".join(random.permutation([*random.choice(WORDS, 7), "never" if on else random.choice(WORDS)])) for on in cued
    ]
    wrong = np.where(cued & (label == "ham"), True, random.random(count) < 0.1)
    answer = np.where(wrong == (label == "ham"), "spam", "ham")
    return pd.DataFrame({"text": texts, "label": label, "answer": answer})


def planted(rows):
    """The positions of the rows on which `answer` fails."""
    return np.flatnonzero((rows.label == "ham") & rows.text.str.contains("never")).tolist()


def pasted(command):
    """Runs a command that `discover` offers, as a shell would split it."""
    program, *words = shlex.split(command)
    assert program == "robust-sweep"
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result
