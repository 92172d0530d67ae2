"""The tables of a report, independent of the output format."""
