"""The description of a sweep's own run: the verdict, in Markdown."""

import re

from orchestrator.report.pages import markdown
from orchestrator.report.tables import by_noise
from orchestrator.report.verdict import verdict
from orchestrator.results.records import Results

LONGEST = 5000  # characters, which every MLflow database keeps whole in a tag or a description


def sweep_description(results: Results) -> str:
    levels, paragraphs = by_noise(results), []
    for level, part in levels.items():
        headline, *details = map(plain_text, filter(None, verdict(part).sentences()))
        paragraphs += [f"With label noise {level:g}:"] * (len(levels) > 1) + [f"**{headline}**", *details]
    return shortened("\n\n".join(paragraphs), "The rest is in the artifact `report.html`.")


def plain_text(text: str) -> str:
    """Text that stays text in the UI, whose Markdown lacks some of the usual escapes."""
    return re.sub(r"\\([^\w\s]|_)", lambda escape: f"&#{ord(escape[1])};", markdown(text))


def shortened(text: str, ending: str) -> str:
    """The text, or as many of its lines as fit with `ending`."""
    if len(text) <= LONGEST:
        return text
    kept = text[: LONGEST - len(ending) - 2].rpartition("\n")[0]
    return f"{kept.rstrip()}\n\n{ending}"
