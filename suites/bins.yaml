# The GFS paper's Figure 2: a GCN and an MLP on each tenth of the features, by TFI.
# The paper gives no settings for it; these are its defaults.
name: bins
splits: 10
defaults:  # the paper's
  {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2, epochs: 1000, patience: none,
   score_on: normalized}
grid:
  - dataset: [children, computers, fitness, history, photo,
              amazon-ratings, questions, roman-empire, tolokers]
    model: [gcn, mlp]
    bins: 10
    bin: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
  - {dataset: minesweeper, model: [gcn, mlp], bins: 7, bin: [1, 2, 3, 4, 5, 6, 7]}  # 7 features
