"""Which stages a trial needs: its method names the steps, and each step plans its own stages."""

from dataclasses import replace

from orchestrator.config.grid import Trial
from orchestrator.config.models import model_key
from orchestrator.stages.base import Lineage, Pending, stage_types
from orchestrator.stages.inputs import SweepInputs, TrialInputs
from orchestrator.stages.prepare import alternatives
from orchestrator.store.damage import Damaged
from trainers.errors import InputError, TrainingError, nearest


class Graph:
    """The stages of a sweep's trials. It has inputs for each model, and `inputs` are those of the first."""

    def __init__(self, inputs: SweepInputs, *others: SweepInputs) -> None:
        self.inputs, self.every = inputs, (inputs, *others)
        self._by_model = {model_key(each.pretrained.settings): each for each in self.every}
        self._checked: set[Trial] = set()
        self._complete: dict[Trial, Lineage] = {}

    def inputs_of(self, trial: Trial) -> SweepInputs:
        return self._by_model[model_key(trial.point.model)] if trial.point.model else self.inputs

    def lineage(self, trial: Trial) -> Lineage:
        """As far as the store now decides it. Raises `InputError` if the method cannot use the data."""
        if trial in self._complete:
            return self._complete[trial]
        try:
            with trial.point.portable.blamed():
                lineage = self._plan(TrialInputs(self.inputs_of(trial), trial))
        except (InputError, TrainingError) as error:
            if isinstance(error, OSError | Damaged):  # the store's fault
                raise
            raise InputError(f"methods.{trial.point.label}: {error}") from error
        if not lineage.pending:
            self._complete[trial] = lineage
        return lineage

    def distrust(self, damage: Damaged) -> None:
        """Counts a stored file as lost. What is computed in its place may lead to other stages."""
        for inputs in self.every:
            inputs.distrust(damage)
        self._complete.clear()

    def _plan(self, inputs: TrialInputs) -> Lineage:
        if inputs.trial not in self._checked:
            inputs.method.check(inputs.evidence)
            self._checked.add(inputs.trial)
        lineage, types = Lineage(), stage_types()
        for step in inputs.method.stage_names():
            if step not in types:
                raise InputError(f"has a step {step!r}, which is unknown. {nearest(step, types)}")
            planned = types[step].plan(inputs, lineage)
            if isinstance(planned, Pending):
                return Lineage(lineage.stages, (step, planned))
            if self.every[1:]:
                planned = [replace(stage, pretrained=inputs.sweep.pretrained) for stage in planned]
            lineage = Lineage((*lineage.stages, *planned))
        return lineage


def best_stored_graph(models: list[SweepInputs], trials: list[Trial]) -> Graph:
    """The graph in which each model has the keys that it would have if it were swept alone."""
    if not models[1:]:
        return _best_stored(models[0], trials)
    own = ([trial for trial in trials if trial.point.model == inputs.pretrained.settings] for inputs in models)
    return Graph(*(_best_stored(*each).inputs for each in zip(models, own, strict=True)))


def _best_stored(inputs: SweepInputs, trials: list[Trial]) -> Graph:
    """Of the ways to key one model's trials, the one that has most in the store.

    The first release keyed a training by the out-of-distribution sets too, so there can be more than one.
    """
    graphs = [Graph(replace(inputs, tokens=tokens)) for tokens in alternatives(inputs)]

    def merit(graph: Graph) -> tuple[int, int]:
        """The stored models, and then how few stages are left. A new store gets the first, the usual way."""
        stages = {stage.key: stage for trial in trials for stage in graph.lineage(trial).stages}.values()
        stored = [stage for stage in stages if stage.is_stored(inputs.store)]
        models = sum(stage.cost.weights for stage in stored)
        return models, len(stored) - len(stages) if models else 0

    return max(graphs, key=merit) if graphs[1:] else graphs[0]
