"""The data that reaches a model: a `GraphData`, and the `Batch`es that a loader builds from it."""
