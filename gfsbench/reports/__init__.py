"""Tables and figures of stored results. This package never imports torch."""
