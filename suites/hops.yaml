# The GFS paper's Figure 13: TFI after 1 to 8 steps of aggregation.
name: hops
include: table1
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: gcn
  selector: [none, tfi]
  hops: [1, 2, 3, 4, 5, 6, 7, 8]
