"""Which of a sweep's trials run, and in what order. Nothing here sees a test figure."""

from collections import Counter, deque
from collections.abc import Callable, Collection
from dataclasses import replace

from orchestrator.config.grid import Space, Trial
from orchestrator.config.sweep import Sweep, SweepSettings
from orchestrator.planning.searchers import Grid, Halving, Searcher
from orchestrator.stats.selection import Scores


class Search:
    """One searcher for each line of the results, behind one `ask` and one `tell`.

    Each of `folds` has searchers of its own, since its validation rows are the test rows of the others.
    """

    def __init__(self, sweep: Sweep, folds: int = 0) -> None:
        numbers = [*range(1, folds + 1)] or [None]
        self._folds = {_searcher(space, sweep.settings): fold for fold in numbers for space in sweep.spaces}
        self._searchers = list(self._folds)
        self._proposed: dict[Searcher, deque[Trial]] = {searcher: deque() for searcher in self._searchers}
        self._proposer: dict[Trial, Searcher] = {}
        self._running: Counter[Searcher] = Counter()
        self.replayed: list[Trial] = []  # whose results were known before anything ran

    @property
    def asked(self) -> list[Trial]:
        """The trials that have been proposed so far."""
        return list(self._proposer)

    @property
    def finished(self) -> bool:
        return not self._running.total() and not any(map(self._queue, self._searchers))

    def trials(self) -> list[Trial]:
        """Every trial for the results, in their order. That includes the ones that pruning left out."""
        return [trial for searcher in self._searchers for trial in self._in_fold(searcher, searcher.trials())]

    def expected(self) -> list[Trial]:
        """Stand-ins for the trials that are still to be chosen."""
        return [trial for searcher in self._searchers for trial in self._in_fold(searcher, searcher.expected())]

    def ask(self) -> Trial | None:
        """The next trial, or None until more results are told.

        The methods take turns. While one waits for a model that all its points share, another then has work to do.
        """
        if not (ready := [searcher for searcher in self._searchers if self._queue(searcher)]):
            return None
        searcher = min(ready, key=lambda each: (self._running[each] > 0, -len(self._proposed[each])))
        self._running[searcher] += 1
        return self._proposed[searcher].popleft()

    def tell(self, trial: Trial, validation: Scores | None) -> None:
        """Gives the result of a trial that `ask` returned, with None for one that failed."""
        self._running[self._proposer[trial]] -= 1
        self._proposer[trial].tell(trial, validation)

    def replay(self, known: Callable[[Trial], Scores | None], failed: Collection[Trial] = ()) -> None:
        """Tells each searcher the results that are known. `ask` then goes on with the trials that have none."""
        for searcher in self._searchers:
            while proposed := self._propose(searcher):
                for trial in proposed:
                    if (validation := None if trial in failed else known(trial)) or trial in failed:
                        searcher.tell(trial, validation)
                        self.replayed.append(trial)
                    else:
                        self._proposed[searcher].append(trial)

    def _queue(self, searcher: Searcher) -> deque[Trial]:
        if not self._proposed[searcher]:
            self._proposed[searcher].extend(self._propose(searcher))
        return self._proposed[searcher]

    def _propose(self, searcher: Searcher) -> list[Trial]:
        trials = self._in_fold(searcher, searcher.propose())
        self._proposer |= dict.fromkeys(trials, searcher)
        return trials

    def _in_fold(self, searcher: Searcher, trials: list[Trial]) -> list[Trial]:
        return [replace(trial, fold=self._folds[searcher]) for trial in trials]


def _searcher(space: Space, settings: SweepSettings) -> Searcher:
    if space.ranges:
        from orchestrator.planning.optuna_searcher import Optuna

        return Optuna(space, settings)
    return (Halving if settings.search.prune else Grid)(space, settings)
