"""How runs are run: the queue, workers, Slurm, and the estimate of their cost."""
