splits: 2
defaults: {dataset: synthetic, nodes: 120, features: 9, hidden: 16, epochs: 8, ratio: 0.5}
grid: {model: sage, selector: [none, tfi]}
search:
  lr: {low: 1e-3, high: 1e-1, log: true}
  layers: [1, 2]
strategy: {method: tpe, trials: 10, splits: 1}
