"""The transform of the setting `embedding`."""

from dataclasses import replace

import numpy as np
import pytest

from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.data.load import load_dataset
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from gfsbench.transforms.embedding import Embed
from tests.networks import CPU, make_small_settings


@pytest.mark.parametrize("kind", ["mlp", "gcn"])
def test_embed_reads_only_training_labels(kind):
    dataset = load_dataset(DatasetSpec("synthetic", 120, 8, 9, 2))
    labels, heldout_nodes = dataset.labels.copy(), np.concatenate(dataset.get_split(0)[1:])
    labels[heldout_nodes] = 1 - labels[heldout_nodes]
    settings = make_small_settings(embedding=kind, selector="tfi", ratio=0.5, epochs=20)
    data, other = (
        GraphData(variant, CPU) for variant in (dataset, replace(dataset, labels=labels))
    )
    x = Embed(settings).apply(data, 0, 1).features
    assert x.shape == (120, 128)
    np.testing.assert_array_equal(x, Embed(settings).apply(other, 0, 1).features)
    assert fit(data, settings, 0).val > 70
