import re
from types import SimpleNamespace

import pytest
import torch

from gfsbench.ops import diagnosis
from gfsbench.ops.cpu import processor
from gfsbench.ops.gpu import check
from gfsbench.ops.streams import CaptureError


def test_doctor_shows_versions_paths_and_times(cli, monkeypatch):
    monkeypatch.setattr(diagnosis, "NODE_COUNT", 50)
    monkeypatch.setattr(diagnosis, "WIDTH", 16)
    monkeypatch.setattr(diagnosis, "list_devices", lambda: [torch.device("cpu")])
    output = cli("doctor").out
    assert torch.__version__ in output
    assert processor.get_description() in output
    assert re.search(r"Attention +\d+\.\d\d +\d+\.\d\d", cli("doctor --time").out)


@pytest.fixture
def gpu(monkeypatch):
    """Mock a single GPU whose kernels fail the check."""
    device = torch.device("cuda:0")
    properties = SimpleNamespace(name="Mock GPU", major=9, minor=0, total_memory=8e10)
    monkeypatch.setattr(diagnosis, "list_devices", lambda: [device])
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: properties)
    monkeypatch.setattr(check, "reset_checks", lambda device: None)
    monkeypatch.setattr(check, "check_kernels", lambda device: "the softmax differs")
    return device


def test_doctor_rechecks_gpu_and_shows_failure_cause(cli, gpu, monkeypatch):
    reset_devices = []
    monkeypatch.setattr(check, "reset_checks", reset_devices.append)
    monkeypatch.setattr(check, "check_replay", lambda device: None)
    output = cli("doctor").out
    assert reset_devices == [gpu]
    assert "tf32" in output.split()
    assert "the softmax differs" in output
    for name, value in diagnosis.describe_device(gpu).items():
        assert re.search(f"{re.escape(name)} +{re.escape(str(value))}", output)


def test_doctor_skips_timing_of_unusable_gpu(cli, gpu, monkeypatch):
    def raise_capture_error(device):
        raise CaptureError("not permitted")

    monkeypatch.setattr(check, "check_replay", raise_capture_error)
    timed_devices = []
    monkeypatch.setattr(diagnosis, "time_operations", lambda *args: timed_devices.append(args))
    output = cli("doctor --time").out
    assert "CaptureError: not permitted" in output
    assert timed_devices == []
