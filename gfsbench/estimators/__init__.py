"""The estimators (networks, boosted trees, label propagation), and the run that fits one."""
