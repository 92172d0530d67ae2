# The GFS paper's Figure 7 and Appendix C.5: GFS on a pretrained MLP's and GCN's embeddings.
name: embeddings
include: table1
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: gcn
  selector: [none, tfi]
  embedding: [none, mlp, gcn]
