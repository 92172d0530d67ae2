"""Graphs with features, labels and splits: named, generated or a user's own."""
