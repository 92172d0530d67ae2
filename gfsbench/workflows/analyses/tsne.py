"""t-SNE projections of node embeddings, for a suite with `tsne: true`."""

import pandas as pd

from gfsbench.data.load import read_dataset
from gfsbench.estimators.result import NodeEmbeddings
from gfsbench.execution.workers.pool import Pool
from gfsbench.experiments.runs import Run
from gfsbench.experiments.search import Search
from gfsbench.results.cells import Results
from gfsbench.results.store import Store
from gfsbench.utils.console import log_info


def record_tsne_projections(
    store: Store, searches: list[Search], results: Results, pool: Pool
) -> None:
    """Add to `store` the 2-D projection of each cell's selected configuration, if it has none.

    The configuration is refitted on split 0, since sweeps store no weights.
    """
    from sklearn.manifold import TSNE

    configs = {config.id: config for search in searches for config in search.candidates}
    projected_ids = set(store.read_tsne_points()["config_id"])
    for cell in results.cells:
        if 0 not in cell.test or cell.config_id in projected_ids:
            continue
        run = Run(configs[cell.config_id], 0)
        nodes, embeddings = pool.refit_run(run, NodeEmbeddings, results.thread_counts)
        perplexity = min(30, (len(nodes) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, init="random", random_state=0)
        x, y = tsne.fit_transform(embeddings).T.round(2)
        labels = read_dataset(run.config.settings.dataset_spec).class_indices[nodes]
        store.add_tsne_points(
            pd.DataFrame({"config_id": cell.config_id, "class": labels, "x": x, "y": y})
        )
        log_info(f"{run}: projected {len(nodes):,} nodes with t-SNE")
