"""The settings `bins`, `bin` and `bins_by`: training on one quantile of the feature ranking."""

from gfsbench.loaders.graph_data import GraphData
from gfsbench.selection.partition import bin_features
from gfsbench.selection.selectors import compute_run_scores
from gfsbench.transforms.base import Transform


class SelectBin(Transform):
    """Rank the features by `bins_by`, and select bin number `bin` of `bins` equal bins."""

    def apply(self, data: GraphData, split: int, thread_count: int) -> GraphData:
        bin_count, bin_number = self.settings.bins, self.settings.bin
        assert bin_count and bin_number
        scores = compute_run_scores(self.settings, data.dataset, split, thread_count)
        return data.replace(selected_columns=bin_features(scores, bin_count)[bin_number - 1])
