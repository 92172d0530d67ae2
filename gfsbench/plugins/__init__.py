"""Loading and hashing of user-defined models, selectors and datasets."""
