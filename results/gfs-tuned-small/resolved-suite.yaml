name: gfs-tuned-small
splits: 10
seeds: 1
margin: 0.5
defaults: {normalize: global, score_on: normalized, layers: 2, hidden: 64, weight_decay: 0.0,
  epochs: 300, patience: 50}
grid:
- dataset: [../../../../shared/data/ud-english/ud-english.npz, minesweeper, tolokers,
    pubmed, ../../../../shared/data/wordnet/wordnet-verbs.npz]
  model: [gcn]
  selector: [none, tfi, random]
- dataset: [../../../../shared/data/ud-english/ud-english.npz, minesweeper, tolokers,
    pubmed, ../../../../shared/data/wordnet/wordnet-verbs.npz]
  model: [sgc]
  selector: [none, tfi]
search:
  lr: [0.003, 0.01, 0.03]
  dropout: [0.1, 0.2, 0.4]
  ratio: [0.3, 0.5, 0.7, 0.9]
overrides:
- where:
    dataset: [pubmed]
  set: {split_name: gfs}
  search: {}
- where:
    dataset: [../../../../shared/data/wordnet/wordnet-verbs.npz]
  set: {normalize: column}
  search: {}
strategy: {method: random, trials: 6, splits: 1, choose: mean}
