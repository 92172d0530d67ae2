# Question: does each part of LG-GNN help? This is lg-table3 without PubMed, at patience 50.
# Budget: the paper's settings, and no search.
# Margin: 0.5 points.
splits: 10
reference: lg-gnn
grid:
  - &full
    dataset: [cora, citeseer, texas, wisconsin, cornell, actor]
    model: lg-gnn
  - {<<: *full, beta: 0}
  - {<<: *full, alpha: 0}
  - {<<: *full, residual: false}
  - {<<: *full, model: classic-gcn}
overrides:
  - where: {model: lg-gnn}
    set: {patience: 50}
