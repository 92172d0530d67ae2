# Question: how much of GFS's gain in Table 1 is due to feature selection? The paper tunes the plain
#   GCN and GCN+GFS separately. Here the plain GCN and a random partition have GFS's hyperparameters.
# Budget: 1,000 epochs per fit. Each ratio is the best of five on the first split's validation nodes.
# Margin: 0.5 points.
splits: 10
margin: 0.5
defaults: {score_on: normalized, epochs: 1000, patience: none}
grid:
  dataset: [amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: gcn
  selector: [none, tfi, random]
search:
  ratio: [0.1, 0.3, 0.5, 0.7, 0.9]
strategy: {splits: 1, choose: mean}
overrides:
  - where: {dataset: amazon-ratings}
    set: {layers: 2, hidden: 512, lr: 1e-3, weight_decay: 1e-3, dropout: 0.4}
  - where: {dataset: minesweeper}
    set: {layers: 2, hidden: 128, lr: 1e-3, weight_decay: 3e-4, dropout: 0.2}
  - where: {dataset: questions}
    set: {layers: 3, hidden: 128, lr: 1e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: roman-empire}
    set: {layers: 3, hidden: 128, lr: 1e-2, weight_decay: 1e-4, dropout: 0.3}
  - where: {dataset: tolokers}
    set: {layers: 3, hidden: 128, lr: 1e-3, weight_decay: 3e-5, dropout: 0.2}
