"""The links that `ui` prints, in MLflow's own UI: it documents neither its saved views nor its rule for nesting."""

import json
import socket
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import pytest
from playwright.sync_api import expect

from orchestrator.results.records import Results
from orchestrator.store.root import Root
from orchestrator.tracking.rebuild import rebuild
from orchestrator.tracking.records import Record, write_record

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

RELEASED = json.loads((Path(__file__).parents[1] / "orchestrator/results/released.json").read_text("utf-8"))
OBJECTIVE = "validation/worst_group_accuracy"
SCORES = {"jtt lambda_up=4": 0.5, "jtt lambda_up=8": 0.75, "jtt_denoised": 0.625}
PATIENCE = 120_000  # milliseconds


@pytest.fixture
def printed(tmp_path):
    """Serves a sweep of three trials, and gives the links by their titles."""
    jtt, denoised = RELEASED["trials"]
    trials = [jtt, jtt | {"params": {"lambda_up": 8}, "selected": False}, denoised]
    root = Root.at(tmp_path)
    for key, trial, (name, score) in zip("abc", trials, SCORES.items(), strict=True):
        params = {"method": trial["method"], "lambda_up": str(trial["params"].get("lambda_up", 1))}
        write_record(root, Record("study", "p", key, name, "FINISHED", params, {}, [(OBJECTIVE, score, 0, 0)]))
    selected = {trial["entry"]: trial["params"] for trial in (jtt, denoised)}
    methods = {name: RELEASED["methods"][name] for name in selected}
    changes = {"trials": trials, "selected": selected, "methods": methods, "comparisons": []}
    results = Results.from_json(RELEASED | changes)
    write_record(root, Record("study", "p", "p", "study", "FINISHED", {}, {}, results=results, children=list("abc")))
    rebuild(root)

    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    command = [Path(sys.executable).with_name("robust-sweep"), "ui", tmp_path, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            links = dict(line.strip().split(": ") for line in islice(server.stdout, 1, 4))
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            yield links
        finally:
            server.terminate()


def test_the_links_open_on_the_trials_and_on_a_plot_of_a_grid_against_the_objective(tab, printed):
    with tab.context.browser.new_page(viewport={"width": 1600, "height": 900}) as page:
        page.goto(printed["study"], timeout=PATIENCE)
        names = page.locator(".ag-row a", has_text="jtt")
        expect(names).to_have_text(["jtt lambda_up=8", "jtt_denoised", "jtt lambda_up=4"], timeout=PATIENCE)
        expect(page.locator(".ag-header-cell", has_text=OBJECTIVE)).to_be_visible()

        page.goto(printed["Grid of jtt"], timeout=PATIENCE)
        expect(page.locator(".parcoords .dimension .label")).to_have_text(["lambda_up", OBJECTIVE], timeout=PATIENCE)
        expect(names).to_have_text(["jtt lambda_up=8", "jtt lambda_up=4"], timeout=PATIENCE)
