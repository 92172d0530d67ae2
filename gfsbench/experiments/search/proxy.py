"""`ratio: auto`: small, short fits score every ratio, and the full model trains at only two."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gfsbench.config.settings import make_settings
from gfsbench.experiments.cells import Cell
from gfsbench.experiments.dataset_info import DatasetInfo
from gfsbench.experiments.runs import Config, Run, make_config
from gfsbench.experiments.search.base import ScoreFn, Search
from gfsbench.results.selection import select_best_index

_MAX_HIDDEN = 32
_MAX_EPOCHS = 100
_MAX_LR = 0.03


class ProxySearch(Search):
    """The candidates are the plain model, and the ratio with the best proxy score."""

    is_adaptive = True

    def __init__(self, cell: Cell, info: DatasetInfo, versions: dict[str, str]) -> None:
        super().__init__(cell, info, versions)
        self._plain_config, *self._gfs_configs = self.sampled_configs
        self.proxies = [_build_proxy(config) for config in self._gfs_configs]
        self.sampled_configs = self.sampled_configs[:2]

    def iter_search_stages(self, get_score: ScoreFn) -> Iterator[list[Run]]:
        yield self.build_runs(self.proxies)
        if self.cell.strategy.choose == "split" and self.search_split_count == self.split_count:
            self.finalists = {
                split: self._select_finalists(get_score, [split])
                for split in range(self.split_count)
            }
            all_finalists = [config for configs in self.finalists.values() for config in configs]
            self.candidates = list({config.id: config for config in all_finalists}.values())
            yield [
                run
                for split, configs in self.finalists.items()
                for run in self.build_runs(configs, [split])
            ]
        else:
            self.candidates = self._select_finalists(get_score, range(self.search_split_count))
            yield self.build_runs(self.candidates)

    def _select_finalists(self, get_score: ScoreFn, splits: Sequence[int]) -> list[Config]:
        """Return the two candidates, selected by the proxy runs on `splits`.

        The list is empty if all of those runs failed. The next sweep retries them.
        """
        scores = self.collect_scores(self.proxies, get_score, splits)
        return (
            [self._plain_config, self._gfs_configs[select_best_index(scores)]]
            if any(scores)
            else []
        )


def _build_proxy(config: Config) -> Config:
    """Return `config` with at most half the width, an eighth of the epochs, and a high `lr`."""
    settings, step = config.settings, config.settings.width_step
    epochs = min(math.ceil(settings.epochs / 8), _MAX_EPOCHS)
    hidden = max(1, min(settings.hidden // 2, _MAX_HIDDEN) // step) * step
    lr = round(min(1 / epochs, _MAX_LR), 3)
    changes = {"hidden": hidden, "mlp_hidden": None, "epochs": epochs, "lr": lr}
    proxy = make_config(make_settings(settings.get_non_default_values() | changes), config.info)
    return replace(proxy, is_proxy=True)
