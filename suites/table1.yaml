# The GFS paper's Table 1: 1,920 fits of 1,000 epochs, at the hyperparameters of its Tables 4 to 13.
# The paper does not give its ratios, so each is the best of five on the first split's validation
# nodes. To run a subset:
#   gfsbench sweep table1 --only dataset=tolokers --only model=gcn
name: table1
splits: 10
defaults:  # the paper's
  {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2, epochs: 1000, patience: none,
   score_on: normalized}
strategy: {splits: 1, choose: mean}
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers]
  model: [gcn, gat, sage, gt, sgc, appnp, acmgcn, fagcn]
  selector: [none, tfi]
search:
  ratio: [0.1, 0.3, 0.5, 0.7, 0.9]
overrides:
  # With GFS, under any selector
  - where: {dataset: children, model: gcn}
    set: {layers: 2, hidden: 256, lr: 3e-4, weight_decay: 1e-4, dropout: 0.2}
  - where: {dataset: children, model: [gat, sgc, acmgcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: children, model: sage}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: children, model: gt}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: children, model: appnp}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: children, model: fagcn}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: computers, model: gcn}
    set: {layers: 3, hidden: 512, lr: 1e-4, weight_decay: 3e-5, dropout: 0.2}
  - where: {dataset: computers, model: [gat, sage, appnp]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: computers, model: [gt, acmgcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: computers, model: sgc}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: computers, model: fagcn}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: fitness, model: gcn}
    set: {layers: 3, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.8}
  - where: {dataset: fitness, model: gat}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: fitness, model: [sage, appnp]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: fitness, model: [gt, sgc, acmgcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: fitness, model: fagcn}
    set: {layers: 3, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.4}
  - where: {dataset: history, model: gcn}
    set: {layers: 2, hidden: 128, lr: 1e-3, weight_decay: 3e-4, dropout: 0.4}
  - where: {dataset: history, model: [gat, acmgcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: history, model: sage}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: history, model: gt}
    set: {layers: 3, hidden: 256, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: history, model: sgc}
    set: {layers: 3, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: history, model: appnp}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: history, model: fagcn}
    set: {layers: 3, hidden: 256, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: photo, model: gcn}
    set: {layers: 3, hidden: 256, lr: 1e-3, weight_decay: 3e-4, dropout: 0.1}
  - where: {dataset: photo, model: [gat, sage]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: photo, model: gt}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: photo, model: [sgc, appnp, acmgcn, fagcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: amazon-ratings, model: gcn}
    set: {layers: 2, hidden: 512, lr: 1e-3, weight_decay: 1e-3, dropout: 0.4}
  - where: {dataset: amazon-ratings, model: [gat, sage]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: amazon-ratings, model: [gt, appnp, fagcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: amazon-ratings, model: sgc}
    set: {layers: 3, hidden: 128, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: amazon-ratings, model: acmgcn}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: minesweeper, model: gcn}
    set: {layers: 2, hidden: 128, lr: 1e-3, weight_decay: 3e-4, dropout: 0.2}
  - where: {dataset: minesweeper, model: [gat, sage]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: minesweeper, model: gt}
    set: {layers: 3, hidden: 512, lr: 3e-5, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: minesweeper, model: sgc}
    set: {layers: 2, hidden: 256, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: minesweeper, model: appnp}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: minesweeper, model: acmgcn}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: minesweeper, model: fagcn}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: questions, model: gcn}
    set: {layers: 3, hidden: 128, lr: 1e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: questions, model: [gat, acmgcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: questions, model: [sage, gt]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: questions, model: sgc}
    set: {layers: 3, hidden: 128, lr: 3e-3, weight_decay: 1e-3, dropout: 0.2}
  - where: {dataset: questions, model: appnp}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: questions, model: fagcn}
    set: {layers: 2, hidden: 256, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: roman-empire, model: gcn}
    set: {layers: 3, hidden: 128, lr: 1e-2, weight_decay: 1e-4, dropout: 0.3}
  - where: {dataset: roman-empire, model: gat}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: roman-empire, model: [sage, gt, appnp]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: roman-empire, model: [sgc, fagcn]}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: roman-empire, model: acmgcn}
    set: {layers: 3, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: tolokers, model: gcn}
    set: {layers: 3, hidden: 128, lr: 1e-3, weight_decay: 3e-5, dropout: 0.2}
  - where: {dataset: tolokers, model: [gat, appnp, fagcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: tolokers, model: sage}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: tolokers, model: [gt, acmgcn]}
    set: {layers: 3, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: tolokers, model: sgc}
    set: {layers: 3, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  # The plain backbones
  - where: {dataset: children, model: [gcn, gat, sage, gt], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: children, model: sgc, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: children, model: [appnp, acmgcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: children, model: fagcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.6}
  - where: {dataset: computers, model: [gcn, gat, sage, gt], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: computers, model: [sgc, fagcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: computers, model: appnp, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: computers, model: acmgcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.6}
  - where: {dataset: fitness, model: [gcn, sgc], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: fitness, model: [gat, sage, gt], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: fitness, model: [appnp, acmgcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: fitness, model: fagcn, selector: none}
    set: {layers: 3, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: history, model: gcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.4}
  - where: {dataset: history, model: [gat, sage, gt], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: history, model: [sgc, fagcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: history, model: [appnp, acmgcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.6}
  - where: {dataset: photo, model: [gcn, gat, sage], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: photo, model: [gt, appnp, fagcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: photo, model: sgc, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: photo, model: acmgcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.4}
  - where: {dataset: amazon-ratings, model: gcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 1e-3, dropout: 0.4}
  - where: {dataset: amazon-ratings, model: [gat, sage], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: amazon-ratings, model: [gt, appnp], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: amazon-ratings, model: sgc, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.4}
  - where: {dataset: amazon-ratings, model: acmgcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.4}
  - where: {dataset: amazon-ratings, model: fagcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.6}
  - where: {dataset: minesweeper, model: [gcn, sage], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: minesweeper, model: [gat, appnp], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
  - where: {dataset: minesweeper, model: gt, selector: none}
    set: {layers: 3, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: minesweeper, model: [sgc, fagcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: minesweeper, model: acmgcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.6}
  - where: {dataset: questions, model: [gcn, sage, gt], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: questions, model: [gat, appnp], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.4}
  - where: {dataset: questions, model: sgc, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.8}
  - where: {dataset: questions, model: acmgcn, selector: none}
    set: {layers: 3, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: questions, model: fagcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: roman-empire, model: gcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: roman-empire, model: [gat, sage], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.6}
  - where: {dataset: roman-empire, model: [gt, appnp, acmgcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.8}
  - where: {dataset: roman-empire, model: sgc, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: roman-empire, model: fagcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.4}
  - where: {dataset: tolokers, model: gcn, selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 1e-5, dropout: 0.2}
  - where: {dataset: tolokers, model: [gat, sage], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: tolokers, model: gt, selector: none}
    set: {layers: 3, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2}
  - where: {dataset: tolokers, model: [sgc, fagcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-3, weight_decay: 0, dropout: 0.2}
  - where: {dataset: tolokers, model: [appnp, acmgcn], selector: none}
    set: {layers: 2, hidden: 512, lr: 3e-4, weight_decay: 0, dropout: 0.2}
