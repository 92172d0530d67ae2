"""The allocation of CUDA streams."""

from contextlib import closing

import torch

from gfsbench.ops.streams import open_stream
from tests.graphs import needs_gpu


@needs_gpu
def test_open_stream_reuses_only_closed_streams():
    def collect_stream_handles(stream_count):
        streams, handles = [open_stream(torch.device("cuda")) for _ in range(stream_count)], set()
        for stream in streams:
            with closing(stream), stream.activate():
                handles.add(torch.cuda.current_stream().cuda_stream)
        return handles

    first = collect_stream_handles(32)
    assert len(first) == 32
    assert collect_stream_handles(32) == first
