"""Prediction tasks (`base.Task`) and their evaluation metrics (`metrics.Metric`)."""
