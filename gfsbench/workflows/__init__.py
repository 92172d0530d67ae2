"""The steps of each command, shared by the CLI and the Python API."""
