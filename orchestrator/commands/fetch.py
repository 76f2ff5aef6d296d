"""Downloads all that a sweep needs, by reading it as a run would."""

from collections.abc import Iterable, Iterator

from orchestrator.commands.discovery.embedding import Encoder
from orchestrator.config.sweep import Sweep
from orchestrator.wording import counted
from trainers.data.corpus import load_corpus
from trainers.data.folds import load_folds
from trainers.models.pretrained import locate


def fetch_sweep(sweep: Sweep, encoders: Iterable[str] = ()) -> Iterator[str]:
    """Gives a line for each thing, once it is in the caches. `encoders` are for `discover --embed`."""
    data = sweep.settings.data
    corpus = load_folds(data).whole if data.folds else load_corpus(data)
    sizes = (f"{name} ({counted(len(split.rows), 'row')})" for name, split in corpus.splits.items())
    yield f"Data: {', '.join(sizes)}"
    # Every model's settings are looked up, since they decide which further files it needs.
    yield from (f"Model: {name}" for name in dict.fromkeys(locate(model).settings.name for model in sweep.models))
    for name in encoders:
        yield f"Encoder: {Encoder(name).name}"
