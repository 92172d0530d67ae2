name: lg-maps
splits: 1
seeds: 1
grid:
- dataset: [citeseer]
  model: [classic-gcn, classic-gat, h2gcn, lg-gnn]
strategy: {choose: split}
tsne: true
