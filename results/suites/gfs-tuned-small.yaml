# Question: does GFS beat its backbone when both are tuned alike, and is TFI better than any partition?
#   Each model has two layers of 64 units.
# Budget: 6 draws for every cell, compared on the first split's validation nodes.
#   At most 300 epochs a fit.
# Margin: 0.5 points.
splits: 10
margin: 0.5
defaults:
  {normalize: global, score_on: normalized, layers: 2, hidden: 64, weight_decay: 0,
   epochs: 300, patience: 50}
grid:
  - &gcn
    dataset: [../../../shared/data/ud-english/ud-english.npz, minesweeper, tolokers, pubmed,
              ../../../shared/data/wordnet/wordnet-verbs.npz]
    model: gcn
    selector: [none, tfi, random]
  - {<<: *gcn, model: sgc, selector: [none, tfi]}
search:
  lr: [3e-3, 1e-2, 3e-2]
  dropout: [0.1, 0.2, 0.4]
  ratio: [0.3, 0.5, 0.7, 0.9]
strategy: {method: random, trials: 6, splits: 1, choose: mean}
overrides:
  - where: {dataset: pubmed}
    set: {split_name: gfs}
  - where: {dataset: ../../../shared/data/wordnet/wordnet-verbs.npz}
    set: {normalize: column}  # under one global scale, its fits need over 1,500 epochs
