#!/usr/bin/env bash
# Runs a sweep on Ray, over the nodes of this job. It takes the arguments of `robust-sweep run`:
#   robust-sweep fetch study.yaml
#   sbatch --nodes=2 --gpus-per-node=4 --cpus-per-task=16 --mem=64G deploy/slurm.sbatch study.yaml --out runs
# Options given to sbatch replace those below. See docs/clusters.md.
#SBATCH --job-name=robust-sweep
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
# At this signal, two minutes before the time limit, the job writes checkpoints and requeues itself.
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

# The job has the environment in which you ran sbatch. Any `module load` or `source .../activate` goes here.

# Compute nodes often have no internet. Where they do, HF_HUB_OFFLINE=0 lets the job download models.
export HF_HUB_OFFLINE=${HF_HUB_OFFLINE:-1}

if ! command -v robust-sweep > /dev/null; then
  echo "Error: robust-sweep is not on this job's PATH. Activate its environment before sbatch." >&2
  exit 2
fi
exec robust-sweep slurm-job "$@"
