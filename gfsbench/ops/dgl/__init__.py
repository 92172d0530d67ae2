"""The graph operations on DGL's operators, for `--backend dgl`."""
