# The LG-GNN paper's Table 3: the model without each of its components.
splits: 10
reference: lg-gnn
grid:
  - &full
    dataset: [cora, citeseer, pubmed, texas, wisconsin, cornell, actor]
    model: lg-gnn
  - {<<: *full, beta: 0}          # without the global term
  - {<<: *full, alpha: 0}         # without the local term, and so without the ranking loss
  - {<<: *full, residual: false}
  - {<<: *full, model: classic-gcn}
