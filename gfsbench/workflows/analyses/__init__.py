"""Analyses that accompany training: feature scores, dataset statistics and t-SNE projections."""
