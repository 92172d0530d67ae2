"""Training steps against the DGL and PyG implementations in benchmarks/."""

import numpy as np
import pytest
import torch

from benchmarks.peers import Peer
from benchmarks.scale import compute_dgl_logits
from gfsbench.config.settings import make_settings
from gfsbench.loaders.graph_data import GraphData
from gfsbench.registry import BACKBONES
from gfsbench.tasks.catalog import make_task
from gfsbench.training.initialization import initialize_network
from gfsbench.training.trainer import Trainer
from tests.graphs import make_hub_dataset, needs_dgl

CPU = torch.device("cpu")


@pytest.mark.parametrize("peer_name", ["pyg", pytest.param("dgl", marks=needs_dgl)])
@pytest.mark.parametrize("model", [*BACKBONES, "strong-gcn", "strong-sage", "strong-gat"])
def test_trainer_matches_peer_without_dropout(model, peer_name):
    dataset = make_hub_dataset(feature_count=140)  # wide enough for the shared input product
    values = {"hidden": 16, "heads": 4, "dropout": 0, "lr": 3e-3, "selector": "tfi"}
    settings = make_settings({"dataset": "awkward", "model": model, **values})
    columns = np.arange(70), np.arange(70, 140)
    data = GraphData(dataset, CPU)
    trainer = Trainer(data, make_task(dataset, 0), settings, columns)
    peer = Peer(peer_name, dataset, settings, 0, columns, CPU)
    peer.network.load_state_dict(trainer.network.state_dict())

    for _ in range(0 if model == "appnp" else 4):  # APPNP always drops edges in training
        trainer.run_epoch()
        peer.run_epoch()
    (batches,) = trainer.loader.load(np.arange(60))
    # A bias before a batch norm drifts with rounding, which only the batch mean cancels.
    for network in (trainer.network, peer.network):
        network.train(model not in BACKBONES)
    torch.testing.assert_close(
        trainer.network(batches), peer.compute_logits(0.0), atol=1e-4, rtol=0
    )


@needs_dgl
def test_sampled_sage_matches_dgl_blocks_with_all_neighbors():
    import dgl

    dataset = make_hub_dataset()
    data, task, columns = GraphData(dataset, CPU), make_task(dataset, 0), np.arange(6)
    values = {"model": "sage", "layers": 3, "hidden": 16, "dropout": 0, "fanout": 60}
    settings = make_settings({"dataset": "awkward", **values})
    network, loader = initialize_network(data, task, settings, (columns, columns[:0]))
    (batches,) = loader.iter_epoch(task.subsets.train, [0])
    sampler = dgl.dataloading.NeighborSampler([settings.fanout] * settings.layers)
    graph = dgl.graph(dataset.adjacency.nonzero(), num_nodes=60, idtype=torch.int64)
    sources, _, blocks = sampler.sample(graph, batches[0].target_nodes)
    x = torch.from_numpy(data.features)[sources]
    torch.testing.assert_close(network(batches), compute_dgl_logits(network, blocks, x, rate=0))
