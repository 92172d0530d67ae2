# The LG-GNN paper's Figure 5. Here mu weights a node itself, as its section 3.4 says; its section
# 4.5 states the reverse.
splits: 10
grid:
  dataset: [cora, texas]
  model: lg-gnn
  mu: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
