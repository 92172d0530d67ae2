"""Imports DGL, or raises an `InputError` with installation instructions."""

import os

from gfsbench.errors import import_optional

os.environ.setdefault("DGLBACKEND", "pytorch")  # else DGL prints a prompt and writes to ~/.dgl
dgl = import_optional("dgl", extra="dgl")
