# The search space of the GFS paper's Appendix C.3, on its ten datasets and eight backbones.
#
# The whole grid has 540 candidates for a plain cell and 4,860 with GFS. Here both get the same 40,
# drawn at random and compared on two splits; the winner then runs on all ten. For the whole grid:
#   gfsbench sweep search --set strategy.method=grid --only dataset=tolokers --only model=gcn
name: search
splits: 10
defaults: {epochs: 1000, patience: none, score_on: normalized}
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: [gcn, gat, sage, gt, sgc, appnp, acmgcn, fagcn]
  selector: [none, tfi]
search:
  layers: [2, 3]
  hidden: [128, 256, 512]
  lr: [3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2]
  weight_decay: [0, 1e-5, 1e-3]
  dropout: [0.1, 0.2, 0.4, 0.6, 0.8]
  ratio: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
strategy: {method: random, trials: 40, splits: 2, choose: mean}
