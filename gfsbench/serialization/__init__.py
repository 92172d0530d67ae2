"""Saving and loading of fitted models: model.pt, model.json and their migrations."""
