# A small Table 1 on two real graphs: a few minutes on two cores.
name: small
splits: 3
defaults: {layers: 2, hidden: 64, lr: 3e-3, weight_decay: 0, dropout: 0.2, epochs: 100}
grid:
  dataset: [minesweeper, texas]
  model: [gcn, sage]
  selector: [none, tfi]
search:
  ratio: [0.3, 0.6, 0.9]
