"""Assertions on structured errors."""

from contextlib import contextmanager

import pytest

from gfsbench.errors import InputError


@contextmanager
def raises_input_error(code, **expected_details):
    """Assert that the block raises an `InputError` with `code` and `expected_details`."""
    with pytest.raises(InputError) as raised:
        yield raised
    error = raised.value
    assert error.code == code, error
    assert {key: error.details.get(key) for key in expected_details} == expected_details, error
