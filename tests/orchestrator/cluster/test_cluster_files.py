import subprocess
import tomllib
from pathlib import Path

import pytest
from jsonschema import ValidationError
from ray.autoscaler._private.util import prepare_config, validate_config, with_envs
from ruamel.yaml import YAML

from orchestrator import InputError
from orchestrator.cluster.autoscaler import still_to_come
from orchestrator.cluster.connection import heap_tunables
from orchestrator.config.sweep import Resources
from orchestrator.planning.resources import Allocation, Node, allocate

TOP = Path(__file__).parents[3]
HEAD, GPU = Node(4, 0, 32e9), Node(4, 1, 16e9)


def prepared(name):
    """With Ray's defaults filled in, as `ray up` would use it."""
    return prepare_config(YAML(typ="safe", pure=True).load(TOP / name))


@pytest.fixture(params=["cluster.yaml", "deploy/own_machines.yaml"])
def config(request):
    return prepared(request.param)


def test_it_passes_rays_schema_check_which_a_misspelt_key_does_not(config):
    validate_config(config)
    with pytest.raises(ValidationError):
        validate_config(config | {"max_worker": 1})


def test_it_asks_for_a_token_keeps_the_dashboard_on_loopback_and_installs_no_nightly_ray(config):
    commands = " ".join(line for key, lines in config.items() if key.endswith("_commands") for line in lines)
    assert (config["auth_mode"], "security_group" in config["provider"]) == ("token", False)
    assert "--dashboard-host=127.0.0.1" in commands
    assert "0.0.0.0" not in commands
    assert "pip install" not in commands


def test_it_ships_all_that_the_wheel_is_built_from(config):
    wheel = tomllib.loads((TOP / "pyproject.toml").read_text("utf-8"))["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert {*wheel["packages"], *wheel["force-include"], "constraints.txt"} <= set(config["file_mounts"].values())
    assert all((TOP / path).exists() for path in config["file_mounts"].values())


@pytest.mark.parametrize("present", [[], [GPU] * 3, [GPU] * 8])
def test_the_resource_check_counts_the_gpus_that_the_autoscaler_can_add(present):
    nodes = [HEAD, *present, *still_to_come(present, prepared("cluster.yaml"))]
    assert allocate(Resources(workers=2), nodes, trials=85) == Allocation(workers=2, cpus=1, gpus=1, concurrent=4)
    with pytest.raises(InputError, match="at most 36 CPUs and 8 GPUs"):
        allocate(Resources(workers=9), nodes, trials=85)


def test_the_overall_limit_caps_the_node_types_and_own_machines_add_nothing():
    assert len(still_to_come([GPU], prepared("cluster.yaml") | {"max_workers": 3})) == 2
    assert still_to_come([], prepared("deploy/own_machines.yaml")) == still_to_come([], {}) == []


def test_nodes_get_the_heap_settings_of_local_workers_and_a_users_own_come_last(monkeypatch):
    monkeypatch.delenv("GLIBC_TUNABLES", raising=False)
    ours = heap_tunables()
    assert f"'export GLIBC_TUNABLES={ours}'" in (TOP / "deploy/install.sh").read_text()
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=7")
    assert heap_tunables() == f"{ours}:glibc.malloc.tcache_count=7"


def test_the_head_starts_the_first_autoscaler_though_ray_up_asks_for_the_second(config, tmp_path):
    (tmp_path / "ray").write_text('#!/bin/sh\necho "$1 $RAY_enable_autoscaler_v2"\n')
    (tmp_path / "ray").chmod(0o755)
    start = with_envs(config["head_start_ray_commands"], {"RAY_enable_autoscaler_v2": "1"})[-1]
    done = subprocess.run(["/bin/bash", "-c", start], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.stdout == "start 0\n"


@pytest.mark.parametrize(("locked", "status", "installs"), [(3, 0, 1), (999, 1, 0)])
def test_the_first_boot_waits_for_apts_lock_but_not_for_ever(tmp_path, locked, status, installs):
    sudo = f'echo "$*" >> calls; [ "$(wc -l < calls)" -gt {locked} ] || exit 100'
    for name, body in {"sudo": sudo, "sleep": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "robust-sweep").symlink_to(TOP)
    environment = {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": str(tmp_path)}
    done = subprocess.run(["bash", "-c", prepared("cluster.yaml")["setup_commands"][0]], cwd=tmp_path, env=environment)
    calls = (tmp_path / "calls").read_text().splitlines()
    assert (done.returncode, calls.count("apt-get install -y python3-venv")) == (status, installs)
