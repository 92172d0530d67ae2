"""Suites, their cells, searches and run ids. Importing it does not import torch."""
