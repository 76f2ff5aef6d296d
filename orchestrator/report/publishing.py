"""The report of a sweep, as an HTML page, as Markdown or as LaTeX."""

import io
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML

from orchestrator.report import charts
from orchestrator.report.budget import has_ranges, trials_run
from orchestrator.report.cells import interval_words
from orchestrator.report.discovery import answer, evidence
from orchestrator.report.discovery.of_sweep import discover_command, found_section
from orchestrator.report.drawing import Plot
from orchestrator.report.error_set import error_set
from orchestrator.report.methods import methods_table
from orchestrator.report.metric_tables import metric_sections
from orchestrator.report.notes import failures, notes
from orchestrator.report.pages import render
from orchestrator.report.tables import all_tables, by_noise
from orchestrator.report.verdict import verdict
from orchestrator.results.records import Results
from orchestrator.results.study import Study
from orchestrator.store.damage import Damaged
from orchestrator.store.stages import digest
from trainers.errors import first_line

SUFFIXES = {"html": "html", "markdown": "md", "latex": "tex"}
PAGE_NAME = "report.html"
_WIDTHS = {"html": 134, "markdown": 134, "latex": 104}  # in characters: six methods side by side, or four
_PDFLATEX_KNOWS = "±–…“”\u2018\u2019×" + "".join(map(chr, range(0xC0, 0x100)))


def report(study: Study, kind: str) -> str:
    results, levels = study.results, by_noise(study.results)
    common = {
        "results": results,
        "verdicts": {level: verdict(part) for level, part in levels.items()},
        "methods": methods_table(levels),
        "found": found_section(results),
        "discover": discover_command(study.folder.location),
        "tables": list(all_tables(results, _WIDTHS[kind])),
        "sections": {level: list(metric_sections(part, _WIDTHS[kind])) for level, part in levels.items()},
        "notes": notes(results),
        "warnings": failures(results) + results.warnings,
        "sweep": sweep_text(results),
        "command": shlex.join(["robust-sweep", "run", f"{results.name}.yaml"]),
    }
    template = f"report.{SUFFIXES[kind]}"
    if kind == "latex":
        characters = set(render(template, **common, foreign=[]))
        foreign = sorted(ord(c) for c in characters if not c.isascii() and c not in _PDFLATEX_KNOWS)
        return render(template, **common, foreign=foreign)
    return render(template, **common, **(_figures(study, levels) if kind == "html" else {}))


def publish_page(study: Study, warn: Callable[[list[str]], None]) -> str | None:
    """Writes the HTML report, unless the one that is there is of the same results."""
    with suppress(FileNotFoundError, UnicodeDecodeError):
        page = study.folder.read(PAGE_NAME).decode()
        if page.endswith(f"<!-- {_content(study.results)} -->\n"):
            return page
    try:
        page = report(study, "html")
    except Damaged:
        raise  # the run computes it again
    except Exception as error:  # the results must not be lost for the sake of a picture
        warn([f"The report could not be made: {first_line(error)}"])
        study.folder.remove(PAGE_NAME)
        return None
    study.folder.write(PAGE_NAME, page.encode())
    return page


def sweep_text(results: Results) -> str:
    stream, yaml = io.StringIO(), YAML(typ="safe", pure=True)
    yaml.width = 120
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(results.sweep, stream)
    return stream.getvalue()


def _content(results: Results) -> str:
    return digest(results.without_run_ids().to_json() | {"stages": None})


def _figures(study: Study, levels: dict[float, Results]) -> dict[str, Any]:
    parts = {}
    for level, part in levels.items():
        if part.selected:
            searches = list(charts.searches(part))
            parts[level] = {
                "bars": charts.group_bars(part),
                "trials": charts.every_trial(part),
                "curves": [each for each in searches if isinstance(each, Plot)],
                "heat_maps": [each for each in searches if not isinstance(each, Plot)],
                "error_set": error_set(study, part),
            }
    return {
        "figures": parts,
        "words": answer,
        "evidence": evidence,
        "noise_curve": charts.noise_curve(study.results) if len(parts) > 1 else None,
        "intervals": interval_words(study.results),
        "searched": has_ranges(study.results),
        "trials": len(trials_run(study.results)),
        "content": _content(study.results),
    }
