"""Training of a network: initialization, optimizer, early stopping and state snapshots."""
