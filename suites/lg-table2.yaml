# The LG-GNN paper's Table 2. The paper draws its own ten 48/32/20 splits; these are the public ones
# of Pei et al., 2020. Widths and depths are the authors'. The other settings are the best of 16 draws
# on validation nodes, from results/suites/lg-tuning.yaml and lg-tuning-small.yaml.
splits: 10
reference: lg-gnn
defaults: {epochs: 1000, patience: 100}
grid:
  dataset: [cora, citeseer, pubmed, texas, wisconsin, cornell, actor]
  model: [classic-mlp, classic-gcn, classic-gat, h2gcn, goal, simga, hog-gcn, bm-gcn,
          ordered-gnn, lg-gnn]
overrides:
  # From the authors' programs
  - where: {model: bm-gcn, dataset: texas}
    set: {layers: 2}
  - where: {model: goal, dataset: actor}
    set: {own_weight: 1.5, like_weight: 0, unlike_weight: 3.5, cross_weight: 2, unlike_edges: 100}
  - where: {model: goal, dataset: citeseer}
    set: {like_weight: 0.5, unlike_weight: 1.5, cross_weight: 0.5, unlike_edges: 100,
          embedding_steps: 200}
  - where: {model: goal, dataset: pubmed}
    set: {own_weight: 2.5, like_weight: 2.5, unlike_weight: 0.5, cross_weight: 0, unlike_edges: 1,
          embedding_steps: 100, hidden: 256}

  # Tuned: classic-mlp
  - where: {model: classic-mlp, dataset: [cora, texas, wisconsin]}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0.5}
  - where: {model: classic-mlp, dataset: [citeseer, pubmed]}
    set: {lr: 1e-2, weight_decay: 5e-5, dropout: 0.5}
  - where: {model: classic-mlp, dataset: cornell}
    set: {lr: 3e-2, weight_decay: 5e-6, dropout: 0.7}
  - where: {model: classic-mlp, dataset: actor}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0}

  # Tuned: classic-gcn
  - where: {model: classic-gcn, dataset: [cora, citeseer, pubmed, actor]}
    set: {lr: 1e-2, weight_decay: 5e-5, dropout: 0.5}
  - where: {model: classic-gcn, dataset: texas}
    set: {lr: 3e-2, weight_decay: 5e-6, dropout: 0.7}
  - where: {model: classic-gcn, dataset: wisconsin}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0}
  - where: {model: classic-gcn, dataset: cornell}
    set: {lr: 3e-2, weight_decay: 5e-5, dropout: 0}

  # Tuned: classic-gat
  - where: {model: classic-gat, dataset: [cora, texas]}
    set: {lr: 3e-2, weight_decay: 5e-6, dropout: 0.7}
  - where: {model: classic-gat, dataset: citeseer}
    set: {lr: 3e-3, weight_decay: 5e-5, dropout: 0.5}
  - where: {model: classic-gat, dataset: pubmed}
    set: {lr: 3e-2, weight_decay: 5e-5, dropout: 0}
  - where: {model: classic-gat, dataset: wisconsin}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0.5}
  - where: {model: classic-gat, dataset: cornell}
    set: {lr: 1e-2, weight_decay: 5e-6, dropout: 0}
  - where: {model: classic-gat, dataset: actor}
    set: {lr: 3e-3, weight_decay: 5e-6, dropout: 0.5}

  # Tuned: h2gcn
  - where: {model: h2gcn, dataset: [cora, citeseer]}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0.5}
  - where: {model: h2gcn, dataset: pubmed}
    set: {lr: 1e-2, weight_decay: 5e-5, dropout: 0.5}
  - where: {model: h2gcn, dataset: [texas, cornell]}
    set: {lr: 3e-2, weight_decay: 5e-6, dropout: 0.7}
  - where: {model: h2gcn, dataset: wisconsin}
    set: {lr: 3e-2, weight_decay: 5e-5, dropout: 0}
  - where: {model: h2gcn, dataset: actor}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0}

  # Tuned: goal
  - where: {model: goal, dataset: cora}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0.7, own_weight: 1, like_weight: 2.5, unlike_weight: 3.5}
  - where: {model: goal, dataset: citeseer}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0.7}
  - where: {model: goal, dataset: pubmed}
    set: {lr: 1e-2, weight_decay: 5e-5, dropout: 0.5}
  - where: {model: goal, dataset: texas}
    set: {lr: 3e-2, weight_decay: 5e-6, dropout: 0.7, own_weight: 2.5, like_weight: 2.5, unlike_weight: 0.5}
  - where: {model: goal, dataset: [wisconsin, cornell]}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0.5, own_weight: 2.5, like_weight: 0, unlike_weight: 1}
  - where: {model: goal, dataset: actor}
    set: {lr: 3e-2, weight_decay: 5e-2, dropout: 0.2}

  # Tuned: simga
  - where: {model: simga, dataset: cora}
    set: {lr: 1e-2, weight_decay: 5e-5, dropout: 0.5, feature_share: 0.5, skip_weight: 2}
  - where: {model: simga, dataset: [citeseer, texas, cornell]}
    set: {lr: 1e-2, weight_decay: 5e-2, dropout: 0.2, feature_share: 0.5, skip_weight: 2}
  - where: {model: simga, dataset: pubmed}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0.5, feature_share: 1, skip_weight: 8}
  - where: {model: simga, dataset: [wisconsin, actor]}
    set: {lr: 3e-2, weight_decay: 5e-2, dropout: 0.2, feature_share: 1, skip_weight: 2}

  # Tuned: hog-gcn
  - where: {model: hog-gcn, dataset: [cora, wisconsin]}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0}
  - where: {model: hog-gcn, dataset: citeseer}
    set: {lr: 3e-3, weight_decay: 5e-5, dropout: 0.5}
  - where: {model: hog-gcn, dataset: pubmed}
    set: {lr: 1e-2, weight_decay: 5e-5, dropout: 0.5}
  - where: {model: hog-gcn, dataset: [texas, cornell]}
    set: {lr: 1e-2, weight_decay: 5e-2, dropout: 0.7}
  - where: {model: hog-gcn, dataset: actor}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0.7}

  # Tuned: bm-gcn
  - where: {model: bm-gcn, dataset: [cora, citeseer]}
    set: {lr: 1e-3, weight_decay: 5e-6, dropout: 0.7}
  - where: {model: bm-gcn, dataset: [pubmed, actor]}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0.5}
  - where: {model: bm-gcn, dataset: texas}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0.7}
  - where: {model: bm-gcn, dataset: [wisconsin, cornell]}
    set: {lr: 3e-2, weight_decay: 5e-2, dropout: 0.2}

  # Tuned: ordered-gnn
  - where: {model: ordered-gnn, dataset: cora}
    set: {lr: 1e-3, weight_decay: 5e-5, dropout: 0.2}
  - where: {model: ordered-gnn, dataset: [citeseer, cornell]}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0.5}
  - where: {model: ordered-gnn, dataset: [pubmed, texas, wisconsin, actor]}
    set: {lr: 1e-2, weight_decay: 5e-2, dropout: 0.2}

  # Tuned: lg-gnn
  - where: {model: lg-gnn, dataset: [cora, citeseer, actor]}
    set: {lr: 1e-3, weight_decay: 5e-6, dropout: 0.7}
  - where: {model: lg-gnn, dataset: pubmed}
    set: {lr: 1e-2, weight_decay: 5e-5, dropout: 0.5}
  - where: {model: lg-gnn, dataset: texas}
    set: {lr: 1e-2, weight_decay: 5e-4, dropout: 0.5}
  - where: {model: lg-gnn, dataset: wisconsin}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0}
  - where: {model: lg-gnn, dataset: cornell}
    set: {lr: 3e-2, weight_decay: 5e-3, dropout: 0.7}
