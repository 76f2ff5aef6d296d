"""tests/faults/ has the first version's launch error from a real autoscaler."""

import pytest

from orchestrator.cluster.autoscaler import launch_problem
from orchestrator.cluster.ray_private import AutoscalerState

QUIET = AutoscalerState(crash="", report={}, log="")
WITHOUT_CAUSE = "launch failed with Failed to launch 1 nodes of type gpu with request id 7: "
LOG = f"INFO a.py:1 -- Failed to launch 1 nodes of type gpu: (Quota): none left\nINFO b.py:2 -- {WITHOUT_CAUSE}\n"


@pytest.mark.parametrize(
    ("state", "ending"),
    [
        ({"log": LOG}, "Failed to launch 1 nodes of type gpu: (Quota): none left."),
        ({"crash": "Traceback\n  File\nKeyError: 'auth'\n", "log": LOG}, "has stopped: KeyError: 'auth'."),
        ({"report": {"failed_nodes": [["10.0.0.2", "gpu"]]}}, "could not set it up. `ray monitor` shows its log."),
    ],
)
def test_the_autoscalers_most_telling_words_are_shown(state, ending):
    assert launch_problem(QUIET._replace(**state)).endswith(ending)


def test_an_autoscaler_with_no_failure_has_no_problem():
    records = {"node_availabilities": {"gpu": {"is_available": True}}}
    assert launch_problem(QUIET._replace(report={"node_availability_summary": records})) is None
