from dataclasses import replace

import pytest

from orchestrator.cluster.checks import Check, gpu_check, merged, shared_memory_check, store_check, versions_check
from orchestrator.cluster.node_facts import NodeFacts, Token, node_facts
from orchestrator.store.root import Root

DRIVER = NodeFacts(versions={"robust-sweep": "0.1.0", "torch": "2.13.0+cpu"}, code="abc")


@pytest.mark.parametrize(
    ("changes", "status", "text"),
    [
        ({"versions": DRIVER.versions | {"torch": "2.13.0+cu130"}}, "ok", "robust-sweep 0.1.0, torch 2.13.0+cu130"),
        ({"versions": DRIVER.versions | {"torch": "2.12.0"}}, "warning", "torch is 2.12.0 (the driver's is 2.13.0"),
        ({"versions": DRIVER.versions | {"robust-sweep": "0.2.0"}}, "failed", "is 0.2.0, and the driver's 0.1.0"),
        ({"code": "abd"}, "warning", "Install the same commit"),
        ({"missing": ("peft", "rich")}, "failed", "it lacks peft and rich"),
    ],
)
def test_versions_are_held_to_the_drivers(changes, status, text):
    check = versions_check(replace(DRIVER, **changes), DRIVER)
    assert (check.status, text in check.text) == (status, True)


def test_a_node_finds_the_dependencies_that_it_lacks_or_has_too_old(monkeypatch):
    required = ["numpy>=999", "no-such-package>=1", "rich>=1", 'not-this-one; extra == "dev"']
    monkeypatch.setattr("importlib.metadata.requires", lambda name: required)
    facts = node_facts()
    assert facts.missing == ("no-such-package",)
    check = versions_check(replace(facts, missing=()), facts)
    assert (check.status, check.text.count("is needed"), "where >=999 is needed" in check.text) == ("warning", 1, True)


def test_a_node_must_find_the_drivers_own_file(tmp_path):
    token = Token.written(Root.at(tmp_path), "scratch")
    assert store_check(node_facts(token)).status == "ok"
    Token.written(token.root, "scratch")  # as on a disk of its own, with the same path
    check = store_check(node_facts(token))
    assert (check.status, "does not see the files" in check.text, "s3://BUCKET" in check.text) == ("failed", True, True)


def test_dockers_shared_memory_gets_a_warning_only_where_nccl_would_use_it():
    small, large = (replace(DRIVER, shared_bytes=each) for each in (64 * 2**20, 2**30))
    checks = [shared_memory_check(*each) for each in ((small, True), (small, False), (large, True), (DRIVER, True))]
    assert [check.status for check in checks] == ["warning", "ok", "ok", "skipped"]
    assert "--shm-size" in checks[0].text


@pytest.mark.parametrize(
    ("offered", "usable", "problem", "status", "text"),
    [
        (2, ["A10G", "A10G"], None, "ok", "2 × A10G"),
        (2, ["A10G"], None, "failed", "start Ray with --num-gpus 1"),
        (1, ["A10G", "A10G"], None, "warning", "start Ray with --num-gpus 2"),
        (0, [], "too old", "failed", "too old"),
        (1, ["A10G"], "the second is too old", "warning", "the second is too old"),
    ],
)
def test_every_gpu_that_ray_gives_out_must_be_one_that_torch_can_use(offered, usable, problem, status, text):
    check = gpu_check(offered, usable, problem)
    assert (check.status, text in check.text) == (status, True)


def test_nodes_with_one_outcome_share_a_line():
    checks = []
    for number in range(9):
        checks += [Check("A", "ok", str(number == 3), (f"n{number}",)), Check("B", "ok", "b", (f"n{number}",))]
    assert [check.sentence for check in merged(checks)] == [
        "A on n0, n1, n2, n4 and 4 more nodes: False",
        "A on n3: True",
        "B on n0, n1, n2, n3 and 5 more nodes: b",
    ]
