"""The results directory: its files, runs and cells. This package never imports torch."""
