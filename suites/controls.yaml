# What the GFS paper lacks. Its Δ compares a GFS model with a smaller plain one, tuned apart.
# Here all settings are equal, and each control removes one other explanation of a gain.
name: controls
splits: 10
defaults:
  {layers: 2, hidden: 256, lr: 1e-3, weight_decay: 0, dropout: 0.2, epochs: 1000, patience: none}
grid:
  - &plain
    dataset: [children, computers, fitness, history, photo,
              amazon-ratings, minesweeper, questions, roman-empire, tolokers]
    model: gcn
  - {<<: *plain, selector: tfi}
  - {<<: *plain, selector: random}   # any partition, and the same search
  - {<<: *plain, selector: both}     # two branches, and no selection
  - {<<: *plain, match: gfs}         # one branch, and as many parameters
  - {<<: *plain, normalize: column}  # one branch, and features on one scale
search:
  ratio: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
