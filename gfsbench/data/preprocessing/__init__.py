"""A dataset's adjacency and scaling, and the same preprocessing applied to a new graph."""
