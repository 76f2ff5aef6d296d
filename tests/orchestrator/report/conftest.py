import numpy as np
import pytest

from orchestrator.results.records import Results
from orchestrator.stats.comparison import compare, corrected
from trainers.metrics.accuracy import measure
from trainers.metrics.truth import GroundTruth

DATA = {"text": ["text"], "label": "label", "normalize": "none", "binarize": [], "groups": {"min_size": 1}}
SWEEP = {"data": DATA | {"label_noise": [0]}, "model": {"name": "m", "head": "stock", "max_length": 8}, "select": {}}


@pytest.fixture(scope="session")
def results_of():
    """Builds results with a group of `size` test rows and one of 1,000.

    `right` gives, for each method and seed, how many rows of the two groups are answered rightly. `points` lists a
    method's params, of which the first are selected. `given` adds to a method's record.
    """

    def build(size, right, validation=(), points=(), given=(), search=(), groups=("small", "large"), baseline="erm"):
        ids = np.repeat([0, 1], [size, 1000])
        truth = GroundTruth(np.ones_like(ids), ids, list(groups), np.array([size, 1000]))
        predictions = {
            method: {seed: np.r_[np.arange(size) < a, np.arange(1000) < b] * 1 for seed, (a, b) in enumerate(seeds)}
            for method, seeds in right.items()
        }
        points = {method: [{}] for method in right} | dict(points)
        trials = [
            {"method": method, "params": params, "seed": seed, "label_noise": 0, "entry": method, "status": "finished"}
            | {"selected": i == 0, "pruned": False, "settings": {}, "predictions": {}, "detection": {}}
            | dict.fromkeys(["error", "training", "checkpoint", "mlflow_run_id"])
            | {"stages": dict.fromkeys(["embeddings", "distances", "detect"])}
            | {"metrics": {"test": scores, "validation": scores | dict(validation).get(method, {})}}
            for method, seeds in predictions.items()
            for i, params in enumerate(points[method])
            for seed, scores in ((seed, measure(each, truth)) for seed, each in seeds.items())
        ]
        methods = {
            method: {"method": method, "citation": "", "group_labels": "selection only", "grid_points": len(own)}
            | dict(given).get(method, {})
            for method, own in points.items()
        }
        sizes = {name: {"train": n, "validation": n, "test": n} for name, n in zip(groups, (size, 1000), strict=True)}
        comparisons, against_erm = (
            [dict(row, label_noise=0) for row in corrected(compare(predictions, other, truth))]
            for other in (baseline, "erm")
        )
        return Results.from_json(
            {"format": 1, "name": "study", "versions": {}, "model_revision": "0", "mlflow_run_id": None}
            | {"sweep": SWEEP | {"seeds": list(predictions[baseline]), "search": {"prune": False, **dict(search)}}}
            | {"classes": ["no", "yes"], "groups": sizes, "records": {}, "rows": {}, "ood": {}, "methods": methods}
            | {"stages": {"computed": 0, "reused": 0, "trainings": 0}, "trials": trials, "baseline": baseline}
            | {"selected": {method: own[0] for method, own in points.items()}}
            | {"comparisons": comparisons, "against_erm": against_erm, "warnings": []}
        )

    return build
