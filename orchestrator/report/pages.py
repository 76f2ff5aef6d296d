"""Fills the templates. In each kind of page, users' text stays text."""

import json
import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from orchestrator.wording import capital, counted, printable

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "`": r"\textasciigrave{}",
    "-": "-{}",  # two would become a dash
    "<": "<{}",
    ">": ">{}",
    "[": "{[}",  # these two would be taken for arguments of the line break before them
    "*": "{*}",
    "\n": " ",
}
_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]"  # of the scripts that are written from right to left
_RIGHT_TO_LEFT = re.compile(f"{_LETTER}(?:[ \\d]*{_LETTER})*")


def render(template: str, **values: Any) -> str:
    return _environment(template.endswith(".html")).get_template(template).render(values)


def markdown(text: object) -> str:
    escaped = re.sub(r"[\\`*\[\]<>|&~$#!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", r"\\\g<0>", str(text))
    return printable(escaped.replace("\n", " "))


def latex(text: object) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(str(text).replace("\n", " ")))


def isolated(text: object) -> Markup:
    """A sentence as HTML, in which a right-to-left name cannot turn round the figures beside it."""
    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(escape(printable(str(text))))))


def fenced(text: str) -> str:
    """A Markdown code block that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def quoted(value: object) -> str:
    """The value as a YAML scalar or list, with control characters escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(character if character.isprintable() else f"\\U{ord(character):08x}" for character in text)


@cache
def _environment(html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("orchestrator.report"),
        autoescape=html,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        comment_start_string="{##",
    )
    filters = (markdown, latex, isolated, fenced, quoted, counted, capital, printable)
    environment.filters |= {each.__name__: each for each in filters}
    environment.filters |= {"percent": lambda share: f"{100 * share:.1f}", "commas": "{:,}".format}
    return environment
