# The GFS paper's Table 2: GCN under every selector. The paper tunes each selector and gives the
# settings for TFI only; here every selector has those, and its own search of the ratio.
name: table2
include: table1
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: gcn
  selector: [tfi, h-ge, h-attr, h-sim-cos, h-sim-euc, h-ctf, soft, hard, none]
