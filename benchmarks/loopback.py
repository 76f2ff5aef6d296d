"""The settings of a Ray cluster that a benchmark or a test starts for itself."""

import secrets
from pathlib import Path

from huggingface_hub.constants import HF_HOME


def loopback_settings(home: Path) -> dict[str, str]:
    """Variables for its nodes and its drivers, under which it asks for a token and talks only to loopback."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # stops Ray's probes of cloud metadata addresses
    return {
        "HOME": str(home),
        "HF_HOME": HF_HOME,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
