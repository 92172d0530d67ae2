name: table2
splits: 10
seeds: 1
defaults: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2, epochs: 1000,
  patience: null, score_on: normalized}
grid:
- dataset: [children, computers, fitness, history, photo, amazon-ratings, minesweeper,
    questions, roman-empire, tolokers]
  model: [gcn]
  selector: [tfi, h-ge, h-attr, h-sim-cos, h-sim-euc, h-ctf, soft, hard, none]
search:
  ratio: [0.1, 0.3, 0.5, 0.7, 0.9]
overrides:
- where:
    dataset: [children]
    model: [gcn]
  set: {layers: 2, hidden: 256, lr: 0.0003, weight_decay: 0.0001, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [gat, sgc, acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [sage]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [gt]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [appnp]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [fagcn]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [computers]
    model: [gcn]
  set: {layers: 3, hidden: 512, lr: 0.0001, weight_decay: 3.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [computers]
    model: [gat, sage, appnp]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [computers]
    model: [gt, acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [computers]
    model: [sgc]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [computers]
    model: [fagcn]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [fitness]
    model: [gcn]
  set: {layers: 3, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.8}
  search: {}
- where:
    dataset: [fitness]
    model: [gat]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [fitness]
    model: [sage, appnp]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [fitness]
    model: [gt, sgc, acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [fitness]
    model: [fagcn]
  set: {layers: 3, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.4}
  search: {}
- where:
    dataset: [history]
    model: [gcn]
  set: {layers: 2, hidden: 128, lr: 0.001, weight_decay: 0.0003, dropout: 0.4}
  search: {}
- where:
    dataset: [history]
    model: [gat, acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [history]
    model: [sage]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [history]
    model: [gt]
  set: {layers: 3, hidden: 256, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [history]
    model: [sgc]
  set: {layers: 3, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [history]
    model: [appnp]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [history]
    model: [fagcn]
  set: {layers: 3, hidden: 256, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [photo]
    model: [gcn]
  set: {layers: 3, hidden: 256, lr: 0.001, weight_decay: 0.0003, dropout: 0.1}
  search: {}
- where:
    dataset: [photo]
    model: [gat, sage]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [photo]
    model: [gt]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [photo]
    model: [sgc, appnp, acmgcn, fagcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [gcn]
  set: {layers: 2, hidden: 512, lr: 0.001, weight_decay: 0.001, dropout: 0.4}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [gat, sage]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [gt, appnp, fagcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [sgc]
  set: {layers: 3, hidden: 128, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [gcn]
  set: {layers: 2, hidden: 128, lr: 0.001, weight_decay: 0.0003, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [gat, sage]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [gt]
  set: {layers: 3, hidden: 512, lr: 3.0e-05, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [sgc]
  set: {layers: 2, hidden: 256, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [appnp]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [fagcn]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
    model: [gcn]
  set: {layers: 3, hidden: 128, lr: 0.0001, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
    model: [gat, acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
    model: [sage, gt]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
    model: [sgc]
  set: {layers: 3, hidden: 128, lr: 0.003, weight_decay: 0.001, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
    model: [appnp]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
    model: [fagcn]
  set: {layers: 2, hidden: 256, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [roman-empire]
    model: [gcn]
  set: {layers: 3, hidden: 128, lr: 0.01, weight_decay: 0.0001, dropout: 0.3}
  search: {}
- where:
    dataset: [roman-empire]
    model: [gat]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [roman-empire]
    model: [sage, gt, appnp]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [roman-empire]
    model: [sgc, fagcn]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [roman-empire]
    model: [acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [gcn]
  set: {layers: 3, hidden: 128, lr: 0.001, weight_decay: 3.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [gat, appnp, fagcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [sage]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [gt, acmgcn]
  set: {layers: 3, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [sgc]
  set: {layers: 3, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [gcn, gat, sage, gt]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [sgc]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [appnp, acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [children]
    model: [fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.6}
  search: {}
- where:
    dataset: [computers]
    model: [gcn, gat, sage, gt]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [computers]
    model: [sgc, fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [computers]
    model: [appnp]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [computers]
    model: [acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.6}
  search: {}
- where:
    dataset: [fitness]
    model: [gcn, sgc]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [fitness]
    model: [gat, sage, gt]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [fitness]
    model: [appnp, acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [fitness]
    model: [fagcn]
    selector: [none]
  set: {layers: 3, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [history]
    model: [gcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.4}
  search: {}
- where:
    dataset: [history]
    model: [gat, sage, gt]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [history]
    model: [sgc, fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [history]
    model: [appnp, acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.6}
  search: {}
- where:
    dataset: [photo]
    model: [gcn, gat, sage]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [photo]
    model: [gt, appnp, fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [photo]
    model: [sgc]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [photo]
    model: [acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.4}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [gcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.001, dropout: 0.4}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [gat, sage]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [gt, appnp]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [sgc]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.4}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.4}
  search: {}
- where:
    dataset: [amazon-ratings]
    model: [fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.6}
  search: {}
- where:
    dataset: [minesweeper]
    model: [gcn, sage]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [gat, appnp]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [gt]
    selector: [none]
  set: {layers: 3, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [sgc, fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [minesweeper]
    model: [acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.6}
  search: {}
- where:
    dataset: [questions]
    model: [gcn, sage, gt]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
    model: [gat, appnp]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.4}
  search: {}
- where:
    dataset: [questions]
    model: [sgc]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.8}
  search: {}
- where:
    dataset: [questions]
    model: [acmgcn]
    selector: [none]
  set: {layers: 3, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [questions]
    model: [fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [roman-empire]
    model: [gcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [roman-empire]
    model: [gat, sage]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.6}
  search: {}
- where:
    dataset: [roman-empire]
    model: [gt, appnp, acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.8}
  search: {}
- where:
    dataset: [roman-empire]
    model: [sgc]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [roman-empire]
    model: [fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.4}
  search: {}
- where:
    dataset: [tolokers]
    model: [gcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 1.0e-05, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [gat, sage]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [gt]
    selector: [none]
  set: {layers: 3, hidden: 512, lr: 3.0e-05, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [sgc, fagcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.003, weight_decay: 0.0, dropout: 0.2}
  search: {}
- where:
    dataset: [tolokers]
    model: [appnp, acmgcn]
    selector: [none]
  set: {layers: 2, hidden: 512, lr: 0.0003, weight_decay: 0.0, dropout: 0.2}
  search: {}
strategy: {splits: 1, choose: mean}
