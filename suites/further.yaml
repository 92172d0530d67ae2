# The GFS paper's Figure 9: nine more datasets. It gives no settings for them; these are its defaults.
name: further
splits: 10
defaults:  # the paper's
  {layers: 2, hidden: 512, lr: 3e-5, weight_decay: 0, dropout: 0.2, epochs: 1000, patience: none,
   score_on: normalized}
strategy: {choose: mean}
grid:
  dataset: [squirrel-filtered, chameleon-filtered, actor, texas-4-classes, cornell, wisconsin,
            cora, citeseer, pubmed]
  model: gcn
  selector: [none, tfi]
search:
  ratio: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
overrides:  # the authors' own splits
  - where: {dataset: [cora, citeseer, pubmed]}
    set: {split_name: gfs}
