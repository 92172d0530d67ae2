"""The setting `embedding`: a pretrained model's hidden layer (the GFS paper's Appendix C.5)."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gfsbench.data.preprocessing.scaling import scale_features
from gfsbench.loaders.batch import Batch, LocalInputs
from gfsbench.loaders.full_batch import FullBatchLoader
from gfsbench.loaders.graph_data import GraphData
from gfsbench.models.branch import PretrainStage
from gfsbench.models.layers import Linear, dropout
from gfsbench.ops.device import configure_runtime
from gfsbench.registry.embeddings import EMBEDDING_WIDTH
from gfsbench.tasks.catalog import make_task
from gfsbench.training.initialization import seed_run
from gfsbench.training.optimizer import pretrain
from gfsbench.transforms.base import Transform
from gfsbench.utils.storage import get_cached_array

_DROPOUT = 0.5
_STEP_COUNT = 1000


class Embed(Transform):
    """Replace the features by the embedding of an `Encoder` after its last training step."""

    def apply(self, data: GraphData, split: int, thread_count: int) -> GraphData:
        settings = self.settings
        cache_key = (
            data.dataset.checksum,
            settings.embedding,
            settings.normalize,
            settings.seed,
            split,
        )
        with configure_runtime(thread_count, "float32"):
            x = get_cached_array(
                "embeddings", cache_key, lambda: self._compute_embedding(data, split)
            )
        feature_names = [f"{settings.embedding}-{column}" for column in range(EMBEDDING_WIDTH)]
        dataset = replace(data.dataset, matrix=x, feature_names=feature_names)
        return data.replace(dataset=dataset, features=scale_features(x, settings.normalize))

    def _compute_embedding(self, data: GraphData, split: int) -> NDArray[np.float32]:
        node_count, feature_count = data.features.shape
        seed_run(self.settings.seed, split)
        task = make_task(data.dataset, split)
        encoder = Encoder(
            self.settings.embedding, feature_count, EMBEDDING_WIDTH, task.output_count
        )
        encoder.to(data.graph.device)
        loader = FullBatchLoader(data.graph, [LocalInputs(data.features, encoder.hop_count)])
        [(train_batch,)] = loader.load(task.subsets.train)

        def compute_loss() -> Tensor:
            return task.compute_loss(encoder(train_batch), train_batch.target_nodes)

        pretrain(PretrainStage(encoder, compute_loss, _STEP_COUNT, lr=1e-2, weight_decay=5e-4))
        [(full_batch,)] = loader.load(np.arange(node_count))
        with torch.no_grad():
            return encoder.embed(full_batch).numpy(force=True)


class Encoder(nn.Module):
    """MLP: logits = output(ELU(x·W + b)). GCN: logits = output(Â·Dropout(ReLU(Â·(x·W + b)))).

    Shapes: x [S, feature_count] → an embedding [S', width] → logits [T, output_count].

    Args:
        kind: "mlp" or "gcn".
    """

    def __init__(self, kind: str, feature_count: int, width: int, output_count: int) -> None:
        super().__init__()
        self.kind = kind
        self.hop_count = {"mlp": 0, "gcn": 2}[kind]
        bound = feature_count**-0.5
        self.input_weight = nn.Parameter(torch.empty(feature_count, width).uniform_(-bound, bound))
        self.input_bias = nn.Parameter(torch.zeros(width))
        self.output = Linear(width, output_count)

    def embed(self, batch: Batch) -> Tensor:
        """Return the hidden layer, before its dropout."""
        h = batch.x.project(self.input_weight, self.input_bias)
        if self.kind == "mlp":
            return nn.functional.elu(h)
        return batch.hops[0].sum(h).relu()

    def forward(self, batch: Batch) -> Tensor:
        """Return the logits, for training only: dropout is always on."""
        h = self.embed(batch)
        if self.kind == "gcn":
            h = batch.hops[1].sum(dropout(h, _DROPOUT))
        return self.output(h)
