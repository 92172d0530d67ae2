name: sgc-learning-rate
splits: 10
seeds: 1
defaults: {dataset: minesweeper, model: sgc, layers: 2, hidden: 512, weight_decay: 0.0,
  dropout: 0.2, epochs: 1000, patience: null}
grid:
- lr: [0.003, 3.0e-05]
strategy: {choose: split}
