"""What `discover` prints."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from orchestrator.report.discovery import answer as words
from orchestrator.report.discovery.answer import Discovery, Finding
from orchestrator.report.discovery.evidence import pieces, place
from orchestrator.wording import counted, printable

MOST_FINDINGS = 5
BEFORE_CUE, EXAMPLE_WIDTH = 25, 64  # in a terminal's cells


def show_discovery(console: Console, discovery: Discovery) -> None:
    def say(text: str | Text, style: str = "", indent: int = 0) -> None:
        line = text if isinstance(text, Text) else Text(printable(text), style)
        if console.is_terminal and indent:
            console.print(Padding.indent(line, indent))
        else:
            console.print(Text(" " * indent) + line, soft_wrap=not console.is_terminal)

    found, findings = words.answer(discovery), discovery["findings"]
    say(found.headline, "bold")
    for sentence in words.of_the_whole(discovery) if findings else found.details:
        say(sentence)
    for number, finding in enumerate(findings[:MOST_FINDINGS], start=1):
        console.print()
        say(f"{number}. {finding['name']}", "bold")
        say(f"{counted(finding['n'], 'row')}: {words.against_the_rest(finding)}.", indent=3)
        if reason := finding["reason"]:
            say(f"{reason['title']}." + f" {reason['summary']}" * (number == 1), indent=3)
        for example in finding["examples"][:1]:
            say(_example(finding, example), indent=3)
    console.print()
    if more := len(findings[MOST_FINDINGS:]):
        say(f"The report has {counted(more, 'more finding')}.")
    for sentence in (words.subject(discovery), *words.candidates(discovery), words.certainty(discovery)):
        say(sentence)


def _example(finding: Finding, example: Mapping[str, Any]) -> Text:
    """One line of the text that has the cue, starting a little before it."""
    text = next((each for each in example["texts"] if each["column"] == finding["column"]), example["texts"][0])
    line = Text.assemble(*((piece.text, "bold underline" if piece.marked else "") for piece in pieces(text)))
    if line.spans and line.cell_len > EXAMPLE_WIDTH and (start := line.spans[0].start - BEFORE_CUE) > 0:
        line = Text("…") + line[start:]
    line.truncate(EXAMPLE_WIDTH, overflow="ellipsis")
    return Text(printable(f"{place(example)}: ")) + line
