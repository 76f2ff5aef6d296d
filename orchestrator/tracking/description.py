"""Descriptions in MLflow's Markdown: the verdict for a sweep's own run, and the card for a registered model."""

import re

from orchestrator.report.pages import markdown
from orchestrator.report.tables import by_noise
from orchestrator.report.verdict import verdict
from orchestrator.results.records import Results

LONGEST = 5000  # characters, which every MLflow database keeps whole in a tag or a description


def sweep_description(results: Results) -> str:
    levels, paragraphs = by_noise(results), []
    for level, part in levels.items():
        headline, *details = map(markdown, filter(None, verdict(part).sentences()))
        paragraphs += [f"With label noise {level:g}:"] * (len(levels) > 1) + [f"**{headline}**", *details]
    return _shortened(_for_the_ui("\n\n".join(paragraphs)), "The rest is in the artifact `report.html`.")


def card_description(card: str) -> str:
    """An export's model card, as the description of its version in the registry."""
    body = re.sub(r"\A---\n.*?\n---\n+", "", card, flags=re.DOTALL)
    return _shortened(_for_the_ui(body), "The rest is in the model's `artifacts/export/README.md`.")


def _for_the_ui(text: str) -> str:
    """The UI's Markdown lacks some of the usual escapes, and reads :name: as an emoji. Entities stay text."""
    return re.sub(r"\\([^\w\s]|_)|(:)(?=[^\s:]+:)", lambda found: f"&#{ord(found[1] or found[2])};", text)


def _shortened(text: str, ending: str) -> str:
    """The text, or as many of its lines as fit with `ending`."""
    if len(text) <= LONGEST:
        return text
    kept = text[: LONGEST - len(ending) - 2].rpartition("\n")[0]
    return f"{kept.rstrip()}\n\n{ending}"
