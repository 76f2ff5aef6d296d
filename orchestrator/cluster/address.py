"""Decides whether a run joins a cluster or starts its own."""

import os
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.cluster import ray_private
from trainers.errors import InputError

CONNECTED = "connected"  # the calling program has called `ray.init` itself


def cluster_address(requested: str | None) -> str | None:
    """The address of a cluster that answers, or None to start Ray locally."""
    ray = sys.modules.get("ray")
    if ray is not None and ray.is_initialized():
        return CONNECTED
    address = requested or os.environ.get("RAY_ADDRESS")
    if address == "local":
        return None
    if address and address != "auto":
        if problem := _unreachable(address):
            raise InputError(f"No Ray cluster answers at {address} ({problem}). Check --address or RAY_ADDRESS.")
        return address

    if (current := _last_started()) and not _unreachable(current):
        return current
    if address == "auto":
        raise InputError("--address auto: this machine is not part of a running Ray cluster.")
    return None


def _last_started() -> str | None:
    """The address that `ray start` has left in a file, which a crash leaves behind.

    Ray is slow to import, so it is asked for the file's place only if one of the possible places has such a file.
    """
    places = filter(None, [os.environ.get("RAY_TMPDIR"), os.environ.get("TMPDIR"), "/tmp"])
    if not any(os.access(Path(place, "ray/ray_current_cluster"), os.R_OK) for place in places):
        return None
    file = ray_private.address_file()
    return file.read_text().strip() if os.access(file, os.R_OK) else None


def _unreachable(address: str) -> str | None:
    """Ray itself retries a dead address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if "://" in address or parts.port is None:
            return "give the head node as HOST:PORT"
        socket.create_connection((parts.hostname, parts.port), timeout=5).close()
    except (OSError, ValueError) as error:
        return str(error)
    return None
