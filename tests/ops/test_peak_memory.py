"""The peak memory meters of the CPU and of CUDA."""

import time

import torch

from gfsbench.ops.peak_memory import CudaMemoryMeter, ResidentMemoryMeter

CPU = torch.device("cpu")


def test_resident_memory_records_transient_peak(monkeypatch):
    memory, sizes = ResidentMemoryMeter(), iter([1, 9])

    def get_memory_info():
        return type("Info", (), {"rss": next(sizes, 2)})

    monkeypatch.setattr("gfsbench.ops.peak_memory._SAMPLE_INTERVAL", 0.001)
    monkeypatch.setattr(memory._process, "memory_info", get_memory_info)
    with memory.measure():
        deadline = time.monotonic() + 30
        while memory.peak_bytes < 9 and time.monotonic() < deadline:
            time.sleep(0.001)
    assert memory.peak_bytes == 9


def test_cuda_memory_excludes_other_fits(monkeypatch):
    allocated = [0]  # since the peak was reset

    def allocate(*changes):
        for change in changes:
            allocated.append(allocated[-1] + change)

    def reset_peak(device):
        del allocated[:-1]

    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: allocated[-1])
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda device: max(allocated))
    monkeypatch.setattr(torch.cuda, "reset_peak_memory_stats", reset_peak)
    first, second = CudaMemoryMeter(CPU), CudaMemoryMeter(CPU)
    for memory, changes in [(first, (10, 5, -5)), (second, (100, 50, -50)), (first, (7, -7))]:
        with memory.measure():
            allocate(*changes)
    assert (first.peak_bytes, second.peak_bytes) == (17, 150)
