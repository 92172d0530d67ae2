"""Figures. Only `drawing` can be imported without importing Matplotlib."""
