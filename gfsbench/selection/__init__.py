"""Feature selectors: scores of how much each feature benefits from graph convolution."""
