name: lg-ablation
splits: 10
seeds: 1
reference: lg-gnn
grid:
- dataset: [cora, citeseer, texas, wisconsin, cornell, actor]
  model: [lg-gnn]
- dataset: [cora, citeseer, texas, wisconsin, cornell, actor]
  model: [lg-gnn]
  beta: [0.0]
- dataset: [cora, citeseer, texas, wisconsin, cornell, actor]
  model: [lg-gnn]
  alpha: [0.0]
- dataset: [cora, citeseer, texas, wisconsin, cornell, actor]
  model: [lg-gnn]
  residual: [false]
- dataset: [cora, citeseer, texas, wisconsin, cornell, actor]
  model: [classic-gcn]
overrides:
- where:
    model: [lg-gnn]
  set: {patience: 50}
  search: {}
strategy: {choose: split}
