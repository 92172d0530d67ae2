"""The transform of the settings `bins` and `bin`."""

import numpy as np

from gfsbench.config.dataset_spec import DatasetSpec
from gfsbench.data.load import load_dataset
from gfsbench.estimators.fit import fit
from gfsbench.loaders.graph_data import GraphData
from gfsbench.selection.selectors import compute_feature_scores
from tests.networks import CPU, make_small_settings


def test_select_bin_partitions_features_by_score():
    data = GraphData(load_dataset(DatasetSpec("synthetic", 200, 4, 6, 3)), CPU)
    bins = []
    for bin_number in (1, 2, 3):
        settings = make_small_settings(bins=3, bin=bin_number, epochs=1)
        result = fit(data, settings, 0, export_fn=lambda model: model.estimator.columns[0])
        bins.append(sorted(result.artifact))
    ranking = np.argsort(compute_feature_scores(data.dataset, "tfi", split=0))
    assert bins == list(map(sorted, ranking.reshape(3, 2)))
    assert data.selected_columns is None
