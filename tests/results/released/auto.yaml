splits: 2
defaults: {dataset: synthetic, nodes: 120, features: 9, hidden: 16, epochs: 16, lr: 0.01}
grid:
  model: [gcn, "released_model:Half"]
  selector: [none, tfi]
overrides:
  - where: {model: "released_model:Half"}
    set: {ratio: 0.5}
