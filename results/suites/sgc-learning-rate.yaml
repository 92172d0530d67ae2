# Question: does the learning rate explain why the plain SGC scores far above Table 1 on minesweeper?
#   The paper lists 3e-3 for that cell, and its default is 3e-5.
# Budget: 1,000 epochs per fit, and no search.
splits: 10
defaults:
  {dataset: minesweeper, model: sgc, layers: 2, hidden: 512, weight_decay: 0, dropout: 0.2,
   epochs: 1000, patience: none}
grid: {lr: [3e-3, 3e-5]}
