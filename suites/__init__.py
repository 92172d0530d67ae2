"""The packaged suites, installed as `gfsbench.suites`."""
