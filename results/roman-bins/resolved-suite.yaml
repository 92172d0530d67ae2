name: roman-bins
splits: 10
seeds: 1
margin: 0.5
defaults: {dataset: roman-empire, score_on: normalized, layers: 2, hidden: 64, lr: 0.01,
  weight_decay: 0.0, dropout: 0.2, epochs: 200, patience: 50}
grid:
- model: [gcn, mlp]
  bins: [10]
  bin: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
strategy: {choose: split}
