# The GFS paper's Figures 4 and 10: GCN+GFS from an MLP (ratio 0) to a GCN (ratio 1).
name: ratio
include: table1
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: gcn
  selector: tfi
  ratio: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
search: {}
