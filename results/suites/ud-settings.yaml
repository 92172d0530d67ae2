# Question: where does GFS's large gain on roman-empire come from? The paper trains the plain GCN
#   and GCN+GFS at different settings. Here each model runs at both, beside the controls, on a graph
#   that is built as roman-empire is. The paper gives SGC the same settings with and without GFS.
# Budget: 1,000 epochs a fit. A ratio is the best of five on the first split's validation nodes.
# Margin: 0.5 points.
splits: 10
margin: 0.5
defaults:
  {dataset: ../../../shared/data/ud-english/ud-english.npz, normalize: global, score_on: normalized,
   epochs: 1000, patience: none}
grid:
  - &baseline  # the paper's settings for the plain GCN on roman-empire
    {model: gcn, selector: [none, tfi],
     layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - &gfs  # and for GCN+GFS
    {model: gcn, selector: [none, tfi, random, both],
     layers: 3, hidden: 128, lr: 1e-2, weight_decay: 1e-4, dropout: 0.3}
  - {<<: *gfs, selector: none, match: gfs}
  - {<<: *gfs, selector: none, model: sage}
  - &sgc {<<: *baseline, model: sgc, lr: 3e-3, selector: [none, tfi, random, both]}
  - {<<: *sgc, selector: none, match: gfs}
search:
  ratio: [0.1, 0.3, 0.5, 0.7, 0.9]
strategy: {splits: 1, choose: mean}
