# The GFS paper's Figure 8: TFI's two sets of features, each in the other's branch. The paper
# does not give its ratios. At 0.5 the swap changes which features a branch has, not how many.
name: swap
include: table1
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: gcn
  selector: [tfi, swap]
search: {ratio: [0.5]}
