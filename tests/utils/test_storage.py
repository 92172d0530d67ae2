import numpy as np
import pytest

from gfsbench.utils.storage import get_cached_array, lock_file
from tests.errors import raises_input_error


@pytest.mark.parametrize("size", [0, 3, 9, 60, 128, -1])
def test_get_cached_array_recomputes_truncated_file_once(data_directory, size):
    calls = []

    def compute():
        calls.append(size)
        return np.arange(50.0)

    get_cached_array("scores", "key", compute)
    (path,) = data_directory.glob("scores/*")
    path.write_bytes(path.read_bytes()[:size])
    for _ in range(2):
        assert get_cached_array("scores", "key", compute).tolist() == list(range(50))
    assert len(calls) == 2


def test_lock_file_times_out_while_held(tmp_path):
    path = tmp_path / "lock"
    with (
        lock_file(path, 1),
        raises_input_error("lock_timeout", path=str(path)),
        lock_file(path, 0.01),
    ):
        pass


def test_lock_file_rejects_parent_that_is_not_a_directory(tmp_path):
    (tmp_path / "file").touch()
    with raises_input_error("lock_failed"), lock_file(tmp_path / "file" / "lock", 1):
        pass
