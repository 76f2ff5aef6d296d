"""Streams a file through an exported model."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from orchestrator.report.backups import Backup, is_predictions
from orchestrator.report.spreadsheet import write_csv
from trainers.data.formats.cells import as_text, spelled
from trainers.data.formats.readers import stream_records
from trainers.data.formats.records import Records
from trainers.data.formats.table import Wanted
from trainers.errors import InputError
from trainers.models.exported import read_description
from trainers.training.predictor import Predictor

CHUNK_ROWS = 2048
CHUNK_CHARACTERS = 20_000_000


def predict_file(
    folder: Path,
    file: Path,
    output: Path,
    text: Sequence[str] = (),
    sheet: str | None = None,
    verbatim: bool = False,
    show: Callable[[int], None] = lambda rows: None,
    encoding: str | None = None,
    tell: Callable[[str], None] = lambda message: None,
) -> int:
    """Returns the number of rows. `show` gets the count so far, and `tell` any warning."""
    about = read_description(folder)
    if text and len(text) != len(about.text):
        raise InputError(f"--text: the model reads {len(about.text)} of the columns, and you named {len(text)}.")
    if output.exists() and file.exists() and output.samefile(file):
        raise InputError(f"--output {output}: that is the input. Name another file.")
    wanted = Wanted(text or about.text, sheet=sheet, advice="Name the text's column with --text.", encoding=encoding)
    records = stream_records(file, wanted, whole=True, any_length=True)
    header = next(records)[1]
    places, predictor, done = wanted.locate(header, str(file)), Predictor(folder), 0

    def rows() -> Iterator[list[Any]]:
        nonlocal done
        for chunk in _chunks(records):
            texts = [as_text((row[places[name]] for row in chunk), name, str(file), done + 1) for name in wanted.names]
            probabilities = predictor.probabilities(texts)
            for row, predicted, shares in zip(chunk, about.decide(probabilities), probabilities, strict=True):
                yield [*map(spelled, row), about.classes[predicted], *(f"{share:.6f}" for share in shares)]
            done += len(chunk)
            show(done)

    added = ["prediction", *(f"p_{name}" for name in about.classes)]
    write_csv(output, chain([[*_kept_names(header, added), *added]], rows()), verbatim, Backup(is_predictions, tell))
    for note in wanted.notes:
        tell(f"Warning: {note}")
    return done


def _chunks(records: Records) -> Iterator[list[Sequence[Any]]]:
    chunk, characters = [], 0
    for _, row in records:
        chunk.append(row)
        characters += sum(len(cell) for cell in row if isinstance(cell, str))
        if len(chunk) == CHUNK_ROWS or characters > CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _kept_names(header: Sequence[str], added: list[str]) -> Iterator[str]:
    """A column of the input that has the name of a new one, such as another model's `prediction`, stays."""
    ours, theirs = ({name.strip().casefold() for name in names} for names in (added, header))
    for name in header:
        taken = ours
        while name.strip().casefold() in taken:
            name, taken = f"input_{name.strip()}", ours | theirs
        yield name
