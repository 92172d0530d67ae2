"""Benchmark cases, their trainers, and helpers for timing and printing."""

import contextlib
import multiprocessing
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from tabulate import tabulate

from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.config.settings import Settings, make_settings
from gfsbench.data.dataset import Dataset
from gfsbench.data.datasets.catalog import CATALOG
from gfsbench.data.load import load_dataset
from gfsbench.registry import BACKBONES, MODELS
from gfsbench.selection.partition import partition_features

GFSBENCH = "gfsbench"
GNN_MODELS = list(BACKBONES)[1:]
_MATMUL_OPERATORS = {"aten::mm", "aten::addmm", "aten::addmm_", "aten::bmm"}
_MATMUL_OPERATORS |= {"mkldnn::_linear_pointwise", "aten::convolution_backward"}


class Case(NamedTuple):
    """A graph and a model. `graph` is a dataset, or NAME-size for a synthetic graph of its size."""

    graph: str
    model: str
    gfs: bool
    width: int = 512
    layers: int = 2

    @property
    def settings(self) -> Settings:
        """GFS uses ratio 0.5 and 3 MLP layers, as its authors' code does.

        A strong backbone uses its paper's depth.
        """
        gfs = {"selector": "tfi", "ratio": 0.5, "mlp_layers": 3} if self.gfs else {}
        shape = {"dataset": self.graph, "model": self.model, "layers": self.layers}
        return make_settings(
            shape | dict(MODELS[self.model].paper_defaults) | {"hidden": self.width} | gfs
        )


@lru_cache(maxsize=1)
def load_graph(graph: str) -> Dataset:
    """Load `graph`. NAME-size/10 has a tenth of the nodes and edges of the dataset NAME."""
    name, size_suffix, divisor = graph.partition("-size")
    if not size_suffix:
        return load_dataset(name)
    spec = CATALOG[name]
    node_count = spec.node_count // int(divisor[1:] or 1)
    _, _, feature_count, class_count = spec.estimate_sizes()
    return load_dataset(
        DatasetSpec(
            "synthetic",
            node_count,
            2 * spec.edge_count / spec.node_count,
            feature_count,
            class_count,
        )
    )


def build_trainer(name: str, case: Case, device: str = "cpu", split: int = 0) -> Any:
    """Return library `name`'s trainer, with a `run_epoch()` and an arbitrary feature partition."""
    dataset, settings = load_graph(case.graph), case.settings
    columns = partition_features(np.zeros(dataset.matrix.shape[1]), settings.ratio)
    if name == GFSBENCH:
        from gfsbench.loaders.graph_data import GraphData
        from gfsbench.tasks.catalog import make_task
        from gfsbench.training.trainer import Trainer

        data = GraphData(dataset, torch.device(device), settings.normalize)
        return Trainer(data, make_task(dataset, split), settings, columns)
    from benchmarks.peers import Peer

    return Peer(name, dataset, settings, split, columns, torch.device(device))


def time_function(function: Callable[[], object], min_seconds: float = 0.15) -> float:
    """Return the median seconds of a call, over calls that total at least `min_seconds`."""
    times: list[float] = []
    while sum(times) < min_seconds:
        start = time.perf_counter()
        function()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_matmul_seconds(function: Callable[[], object]) -> float:
    """Return the seconds that a call spends in dense CPU products: the median of three calls."""
    times = []
    for _ in range(3):
        with torch.autograd.profiler.profile() as profiler:
            function()
        events = [item for item in profiler.key_averages() if item.key in _MATMUL_OPERATORS]
        times.append(sum(item.self_cpu_time_total for item in events) / 1e6)
    return statistics.median(times)


def measure_peak_memory(arguments: list[str], **options: Any) -> int:
    """Return the peak resident bytes of a gfsbench command and its workers, sampled at 20 Hz.

    `options` are passed to `subprocess.Popen`.
    """
    command = [sys.executable, "-m", "gfsbench", *arguments]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, **options)
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            processes = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in processes))
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its workers, including those that have exited."""
    process = psutil.Process()
    return sum(sum(member.cpu_times()[:4]) for member in [process, *process.children()])


def create_process_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def print_table(rows: list[dict[str, Any]]) -> None:
    print(tabulate(rows, "keys", tablefmt="pipe", floatfmt=".3g"), end="\n\n", flush=True)


def log_row(row: dict[str, Any]) -> None:
    fields = (f"{k}={v:.3g}" if isinstance(v, float) else f"{k}={v}" for k, v in row.items())
    print(*fields, file=sys.stderr, flush=True)
