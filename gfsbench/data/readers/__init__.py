"""Readers, one per input format. Each returns a `RawGraph`, without encoding or splitting it."""
