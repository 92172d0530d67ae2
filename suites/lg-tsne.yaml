# The LG-GNN paper's Figure 3.
splits: 1
tsne: true
reference: lg-gnn
grid:
  dataset: citeseer
  model: [classic-gcn, classic-gat, h2gcn, lg-gnn]
