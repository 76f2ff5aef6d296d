"""A discovery as one HTML page."""

from pathlib import Path, PurePosixPath

from orchestrator.report.discovery import answer, evidence
from orchestrator.report.discovery.answer import Discovery
from orchestrator.report.discovery.tables import classes_table, detectable_table
from orchestrator.report.pages import render

_SIGNATURE = "<!-- robust-sweep discover -->"


def discovery_page(discovery: Discovery) -> str:
    page = render(
        "discovery.html",
        discovery=discovery,
        name=PurePosixPath(discovery["data"]).name or discovery["data"],
        words=answer,
        evidence=evidence,
        classes=classes_table(discovery),
        detectable=detectable_table(discovery),
    )
    return f"{page.rstrip()}\n{_SIGNATURE}\n"


def is_discovery_page(path: Path) -> bool:
    return path.read_bytes().rstrip().endswith(_SIGNATURE.encode())
