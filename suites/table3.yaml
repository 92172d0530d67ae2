# The GFS paper's Tables 3 and 14: sizes, homophily and mean TFI. Nothing is trained.
name: table3
statistics: true
grid:
  dataset: [children, computers, fitness, history, photo,
            amazon-ratings, minesweeper, questions, roman-empire, tolokers,
            squirrel-filtered, chameleon-filtered, actor, texas, cornell, wisconsin,
            cora, citeseer, pubmed]
overrides:  # the authors' own splits
  - where: {dataset: [cora, citeseer, pubmed]}
    set: {split_name: gfs}
