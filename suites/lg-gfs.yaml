# LG-GNN as the GNN branch of GFS, which neither paper tries.
splits: 10
grid:
  dataset: [cora, citeseer, pubmed, texas, wisconsin, cornell, actor]
  model: lg-gnn
  selector: [none, tfi]
search:
  ratio: [0.3, 0.6, 0.9]
