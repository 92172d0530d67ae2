# The GFS paper's Figures 6 and 12: TFI from a fraction of the labels. The paper draws that fraction from
# all labels, test labels included; here it is a fraction of the training labels.
name: labels
include: table1
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: gcn
  selector: [none, tfi]
  label_fraction: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
