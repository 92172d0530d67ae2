# The GFS paper's Figures 5 and 11: five settings, one at a time, over the values of its
# Appendix C.3. It does not state the other four values; here all three models share them.
name: sensitivity
splits: 10
defaults: {epochs: 1000, patience: none, score_on: normalized}
grid:
  - &gcn
    dataset: [children, computers, fitness, history, photo,
              amazon-ratings, minesweeper, questions, roman-empire, tolokers]
    model: gcn
    selector: [none, tfi]
    layers: 2
    hidden: 256
    lr: 3e-4
    weight_decay: 0
    dropout: 0.2
  - &mlp {<<: *gcn, model: mlp, selector: none}
  - {<<: *gcn, layers: 3}
  - {<<: *mlp, layers: 3}
  - {<<: *gcn, hidden: [128, 512]}
  - {<<: *mlp, hidden: [128, 512]}
  - {<<: *gcn, lr: [3e-5, 1e-4, 1e-3, 3e-3, 1e-2]}
  - {<<: *mlp, lr: [3e-5, 1e-4, 1e-3, 3e-3, 1e-2]}
  - {<<: *gcn, weight_decay: [1e-5, 1e-3]}
  - {<<: *mlp, weight_decay: [1e-5, 1e-3]}
  - {<<: *gcn, dropout: [0.1, 0.4, 0.6, 0.8]}
  - {<<: *mlp, dropout: [0.1, 0.4, 0.6, 0.8]}
search:
  ratio: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
strategy: {splits: 2, choose: mean}
