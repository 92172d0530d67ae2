name: old
splits: 2
defaults: {dataset: synthetic, nodes: 120, features: 9, hidden: 16, epochs: 5, lr: 0.01}
grid: {model: gcn, selector: [none, tfi]}
search: {ratio: [0.3, 0.6]}
strategy: {splits: 1}
