"""`audit`'s ranking against cleanlab's, from the same judges."""

import numpy as np
from cleanlab.filter import find_label_issues
from scipy.special import softmax

from benchmarks.candidates import Lab
from detection.detectors import cross_fit


def flagged_rows(lab: Lab) -> dict[str, np.ndarray]:
    """cleanlab asks for out-of-fold probabilities. It is also given those of all judges, which `audit` ranks by."""
    finding = cross_fit(*lab.judges, lab.labels)
    order = np.argsort(-finding.scores, kind="stable")
    flagged: dict[str, np.ndarray] = {}
    for name, logits in (("out-of-fold", lab.held_out), ("all judges", lab.judges[0].mean(axis=0))):
        theirs = np.flatnonzero(find_label_issues(lab.labels, softmax(logits.astype(np.float64), axis=1), n_jobs=1))
        flagged |= {f"cleanlab, {name}": theirs, f"audit, as many rows as {name}": order[: len(theirs)]}
    return flagged | {"audit, wrong_chance above 0.5": np.flatnonzero(finding.suspects)}
