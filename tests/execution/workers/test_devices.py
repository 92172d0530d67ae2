"""Each worker's environment selects one GPU."""

import pytest
import torch

from gfsbench.execution.workers import devices
from tests.errors import raises_input_error

VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")


@pytest.mark.parametrize(
    ("hip_version", "environment", "expected_names"),
    [
        ("6.4", {"HIP_VISIBLE_DEVICES": "2,3"}, ["2", "3"]),
        ("6.4", {"HIP_VISIBLE_DEVICES": "2,3", "CUDA_VISIBLE_DEVICES": "0,1"}, ["2", "3"]),
        ("6.4", {"CUDA_VISIBLE_DEVICES": "4,5"}, ["4", "5"]),
        ("6.4", {"ROCR_VISIBLE_DEVICES": "6,7"}, ["0", "1"]),
        (None, {"HIP_VISIBLE_DEVICES": "2,3", "CUDA_VISIBLE_DEVICES": "4,5"}, ["4", "5"]),
    ],
)
def test_choose_devices_gives_each_worker_one_gpu(
    monkeypatch, hip_version, environment, expected_names
):
    monkeypatch.setattr(devices.metadata, "version", lambda name: "2.11.0")
    monkeypatch.setattr(torch.version, "hip", hip_version)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    for name in VARIABLES:
        assert [device.environment[name] for device in devices.choose_devices()] == expected_names


@pytest.mark.parametrize("name", ["mps", "xpu"])
def test_choose_devices_rejects_apple_and_intel_gpus(name):
    with raises_input_error("unknown_device", device=name):
        devices.choose_devices(name)
