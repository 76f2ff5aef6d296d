#!/usr/bin/env bash
# Installs the project on a cluster's node, at its tested versions, and puts it on the login's PATH.
set -euo pipefail
cd "$(dirname "$0")/.."

python3 -m venv ~/robust-sweep-env
~/robust-sweep-env/bin/python -m pip install --quiet -c constraints.txt '.[aws]'

line='export PATH="$HOME/robust-sweep-env/bin:$PATH" RAY_USAGE_STATS_REPORT_URL=disabled'
grep -qsxF "$line" ~/.bashrc || echo "$line" >> ~/.bashrc

# Keeps the workers' heaps from filling with holes: see orchestrator/cluster/connection.py.
line='export GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=268435456'
grep -qsxF "$line" ~/.bashrc || echo "$line" >> ~/.bashrc
