"""Which stages a trial needs: its method names the steps, and each step plans its own stages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from orchestrator.config.grid import Trial
from orchestrator.config.models import model_key
from orchestrator.stages.base import Lineage, Pending, Stage, stage_types
from orchestrator.stages.groups import read_grouping
from orchestrator.stages.inputs import SweepInputs, TrialInputs
from orchestrator.stages.prepare import Prepare, alternatives
from orchestrator.stages.refusal import Refusal
from orchestrator.store.damage import Damaged
from orchestrator.store.stages import StageId
from trainers.errors import InputError, TrainingError, nearest
from trainers.methods.base import Evidence, GroupSource, found_source
from trainers.methods.untouched import Untouched, starts_untouched
from trainers.metrics.truth import GroundTruth

_FINDING_STEPS: dict[str, tuple[str, ...]] = {
    "discovered": ("prepare", "encode", "identify", "discovered"),
    "xrm": ("prepare", "encode", "twins", "xrm"),
}


class _UnknownStep(InputError):
    pass


class Graph:
    """The stages of a sweep's trials. It has inputs for each model, and `inputs` are those of the first.

    `ordinary` has the trial from which groups are found, for each level of label noise. Without it, none ever are.
    """

    def __init__(
        self, inputs: SweepInputs, *others: SweepInputs, ordinary: Mapping[float, Trial] | None = None
    ) -> None:
        self.ordinary = ordinary or {}
        self.inputs, self.every = inputs, (inputs, *others)
        self._by_model = {model_key(each.pretrained.settings): each for each in self.every}
        self._checked: set[Trial] = set()
        self._complete: dict[Trial, Lineage] = {}
        self._finding: dict[tuple[GroupSource, float], tuple[Stage, ...]] = {}

    def inputs_of(self, trial: Trial) -> SweepInputs:
        inputs = self._by_model[model_key(trial.point.model)] if trial.point.model else self.inputs
        return (inputs.deployed if starts_untouched(trial.point.method) else inputs).at_noise(trial.point.label_noise)

    def lineage(self, trial: Trial) -> Lineage:
        """As far as the store now decides it. Raises `InputError` if the method cannot use the data."""
        if trial in self._complete:
            return self._complete[trial]
        try:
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
        self._checked.clear()

    def finding(self, source: GroupSource, label_noise: float) -> tuple[Stage, ...]:
        """The stages that find a source's groups. The last one has them."""
        if (source, label_noise) not in self._finding:
            ordinary = self.ordinary[label_noise]
            inputs, steps = self.inputs_of(ordinary), _FINDING_STEPS[source]
            if self.searches_untouched(source, label_noise):
                inputs, steps = inputs.deployed, ("prepare", "untouched_first", source)
            *_, lineage = self._grow(TrialInputs(inputs, ordinary), steps)
            self._finding[source, label_noise] = lineage.stages
        return self._finding[source, label_noise]

    def searches_untouched(self, source: GroupSource, label_noise: float) -> bool:
        """Whether the groups come from the errors of the given model, and from no training."""
        return source == "discovered" and self.ordinary[label_noise].point.label == Untouched.name

    def selection_groups(self) -> dict[tuple[str, float], StageId]:
        """The stage that has the groups of `select.groups`, as `Context.found_groups` holds it."""
        if not (source := self.inputs.select.groups):
            return {}
        tokens = [each.tokens.key for each in self.every if each.tokens]
        return {(key, level): self.finding(source, level)[-1].id for level in self.ordinary for key in tokens}

    def validation(self, label_noise: float) -> GroundTruth:
        """The validation rows as selection sees them."""
        if source := self.inputs.select.groups:
            self._is_found(source, label_noise)
        return self.inputs.at_noise(label_noise).validation

    def accepted_evidence(self, trial: Trial) -> Evidence | None:
        """The trial's evidence, unless it waits for its groups or its method has refused them."""
        lineage = self.lineage(trial)
        return None if lineage.foreseen or lineage.first(Refusal) else self.inputs.disclosure.evidence(trial)

    def _is_found(self, source: GroupSource, label_noise: float) -> bool:
        """Whether the groups are stored. From then on, the inputs have them."""
        found, store = self.inputs.found, self.inputs.store
        known = (source, label_noise) in found
        if not known and self.ordinary and store.has(stage := self.finding(source, label_noise)[-1].id):
            found[source, label_noise] = read_grouping(store, stage)
        return (source, label_noise) in found

    def _plan(self, inputs: TrialInputs) -> Lineage:
        trial, own, level = inputs.trial, found_source(inputs.method), inputs.trial.point.label_noise
        sources = [each for each in dict.fromkeys([own, inputs.sweep.select.groups]) if each]
        before = tuple(stage for source in sources if self.ordinary for stage in self.finding(source, level))
        awaited = [source for source in sources if not self._is_found(source, level)]
        # A fault that may be due to the groups must fail only this trial, and only once they are known.
        is_tolerant = bool(own) and (own not in awaited or bool(trial.point.portable.definition.plugin))
        lineage = Lineage()
        try:
            with trial.point.portable.blamed():
                steps = self._grow(inputs, inputs.method.stage_names())
                lineage = next(steps)
                if trial not in self._checked:
                    inputs.method.check(inputs.evidence)
                    self._checked.update(() if own in awaited else [trial])
                for lineage in steps:  # noqa: B007, as the last one is wanted, also after a fault
                    pass
        except (InputError, TrainingError) as error:
            if not is_tolerant or isinstance(error, OSError | Damaged | _UnknownStep):
                raise
            lineage = Lineage((*lineage.all(Prepare), Refusal(spec={"cause": f"with its found groups: {error}"})))
        if not awaited:
            return replace(lineage, before=before)
        foreseen = tuple(stage for stage in lineage.stages if not isinstance(stage, Refusal))
        return Lineage(
            tuple(lineage.all(Prepare)), lineage.pending or (awaited[0], Pending(stages=0)), before, foreseen
        )

    def _grow(self, inputs: TrialInputs, steps: Sequence[str]) -> Iterator[Lineage]:
        """The lineage after each step."""
        lineage, types = Lineage(), stage_types()
        for step in steps:
            if step not in types:
                raise _UnknownStep(f"has a step {step!r}, which is unknown. {nearest(step, types)}")
            planned = types[step].plan(inputs, lineage)
            if isinstance(planned, Pending):
                yield Lineage(lineage.stages, (step, planned))
                return
            if self.every[1:] or inputs.sweep.pretrained is not self.inputs.pretrained:
                planned = [replace(stage, pretrained=inputs.sweep.pretrained) for stage in planned]
            yield (lineage := Lineage((*lineage.stages, *planned)))


def best_stored_graph(models: list[SweepInputs], trials: list[Trial], ordinary: Mapping[float, Trial]) -> Graph:
    """The graph in which each model has the keys that it would have if it were swept alone."""
    if not models[1:]:
        return Graph(_best_stored(models[0], trials).inputs, ordinary=ordinary)
    own = ([trial for trial in trials if trial.point.model == inputs.pretrained.settings] for inputs in models)
    return Graph(*(_best_stored(*each).inputs for each in zip(models, own, strict=True)), ordinary=ordinary)


def _best_stored(inputs: SweepInputs, trials: list[Trial]) -> Graph:
    """Of the ways to key one model's trials, the one that has most in the store.

    The first release keyed a training by the out-of-distribution sets too, so there can be more than one.
    """
    graphs = [Graph(replace(inputs, tokens=tokens)) for tokens in alternatives(inputs)]

    def merit(graph: Graph) -> tuple[int, int]:
        """The stored models, and then how few stages are left. A new store gets the first, the usual way."""
        lineages = map(graph.lineage, trials)
        stages = {stage.key: stage for each in lineages for stage in (*each.stages, *each.foreseen)}.values()
        stored = [stage for stage in stages if stage.is_stored(inputs.store)]
        models = sum(stage.cost.weights for stage in stored)
        return models, len(stored) - len(stages) if models else 0

    return max(graphs, key=merit) if graphs[1:] else graphs[0]
