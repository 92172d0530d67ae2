"""Input columns for trees, aggregated from the features and the labels of nearby nodes."""
