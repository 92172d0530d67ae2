"""Inference of dates, labels, splits and leaks from user data."""
