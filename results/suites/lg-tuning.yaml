# Question: is LG-GNN ahead of its baselines when every model is tuned alike?
# Budget: 16 draws for every cell, compared on the first split's validation nodes.
#   Widths and depths are the authors'. The winners are the settings of lg-table2.
# Margin: 0.5 points.
splits: 10
reference: lg-gnn
margin: 0.5
defaults: {epochs: 1000, patience: 100}
grid:
  dataset: [cora, citeseer, pubmed, actor]
  model: [classic-mlp, classic-gcn, classic-gat, h2gcn, goal, simga, hog-gcn, bm-gcn,
          ordered-gnn, lg-gnn]
search:
  lr: [1e-3, 3e-3, 1e-2, 3e-2]
  weight_decay: [5e-6, 5e-5, 5e-4, 5e-3, 5e-2]
  dropout: [0, 0.2, 0.5, 0.7]
strategy: {method: random, trials: 16, splits: 1, choose: mean}
overrides:
  # The authors of these two tune such settings for each dataset. GOAL's give theirs for three.
  - where: {model: simga}
    search: {feature_share: [0.5, 0.78, 1], skip_weight: [2, 8]}
  - where: {model: goal, dataset: [cora, texas, wisconsin, cornell]}
    search: {own_weight: [1, 2.5], like_weight: [0, 1, 2.5], unlike_weight: [0.5, 1, 3.5]}
  - where: {model: goal, dataset: actor}
    set: {own_weight: 1.5, like_weight: 0, unlike_weight: 3.5, cross_weight: 2, unlike_edges: 100}
  - where: {model: goal, dataset: citeseer}
    set: {like_weight: 0.5, unlike_weight: 1.5, cross_weight: 0.5, unlike_edges: 100,
          embedding_steps: 200}
  - where: {model: goal, dataset: pubmed}
    set: {own_weight: 2.5, like_weight: 2.5, unlike_weight: 0.5, cross_weight: 0, unlike_edges: 1,
          embedding_steps: 100, hidden: 256}
