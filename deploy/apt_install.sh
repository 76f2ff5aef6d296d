#!/usr/bin/env bash
# Installs Debian packages on a machine that has just booted, whose own updates may hold apt's locks for minutes.
# `apt-get update` has no option to wait for its lock.
for _ in $(seq 60); do
  sudo apt-get update && sudo apt-get install -y "$@" && exit 0
  sleep 10
done
echo "apt-get has failed for ten minutes." >&2
exit 1
