name: table1-controls
splits: 10
seeds: 1
margin: 0.5
defaults: {score_on: normalized, epochs: 1000, patience: null}
grid:
- dataset: [amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: [gcn]
  selector: [none, tfi, random]
search:
  ratio: [0.1, 0.3, 0.5, 0.7, 0.9]
overrides:
- where:
    dataset: [amazon-ratings]
  set: {layers: 2, hidden: 512, lr: 0.001, weight_decay: 0.001, dropout: 0.4}
  search: {}
- where:
    dataset: [minesweeper]
  set: {layers: 2, hidden: 128, lr: 0.001, weight_decay: 0.0003, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
  set: {layers: 3, hidden: 128, lr: 0.0001, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [roman-empire]
  set: {layers: 3, hidden: 128, lr: 0.01, weight_decay: 0.0001, dropout: 0.3}
  search: {}
- where:
    dataset: [tolokers]
  set: {layers: 3, hidden: 128, lr: 0.001, weight_decay: 3.0e-05, dropout: 0.2}
  search: {}
strategy: {splits: 1, choose: mean}
