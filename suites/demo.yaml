# Does GFS help? A first look, on two generated graphs: no download, and under a minute on two cores.
# Every row is a GCN at the same settings: plain, with GFS, and with the features divided at random.
#
# synthetic-parity is built for GFS to gain: three of its features matter only as a node's own values.
# On synthetic, a plain GCN learns all that it needs.
name: demo
splits: 5
defaults: {model: gcn, layers: 2, hidden: 64, lr: 1e-2, dropout: 0.2, epochs: 60, ratio: 0.9}
grid:
  dataset: [synthetic-parity, synthetic]
  selector: [none, tfi, random]
overrides:  # on both graphs, the ratio is the fraction of the features that were built to suit a GNN
  - where: {dataset: synthetic}
    set: {ratio: 0.35}
