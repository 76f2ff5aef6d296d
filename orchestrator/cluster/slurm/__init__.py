"""Ray over the nodes of a Slurm job."""
