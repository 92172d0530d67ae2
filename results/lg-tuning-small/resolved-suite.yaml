name: lg-tuning-small
splits: 10
seeds: 1
reference: lg-gnn
margin: 0.5
defaults: {epochs: 1000, patience: 100}
grid:
- dataset: [texas, wisconsin, cornell]
  model: [classic-mlp, classic-gcn, classic-gat, h2gcn, goal, simga, hog-gcn, bm-gcn,
    ordered-gnn, lg-gnn]
search:
  lr: [0.001, 0.003, 0.01, 0.03]
  weight_decay: [5.0e-06, 5.0e-05, 0.0005, 0.005, 0.05]
  dropout: [0.0, 0.2, 0.5, 0.7]
overrides:
- where:
    model: [simga]
  set: {}
  search:
    feature_share: [0.5, 0.78, 1.0]
    skip_weight: [2.0, 8.0]
- where:
    model: [goal]
    dataset: [cora, texas, wisconsin, cornell]
  set: {}
  search:
    own_weight: [1.0, 2.5]
    like_weight: [0.0, 1.0, 2.5]
    unlike_weight: [0.5, 1.0, 3.5]
- where:
    model: [goal]
    dataset: [actor]
  set: {own_weight: 1.5, like_weight: 0.0, unlike_weight: 3.5, cross_weight: 2.0,
    unlike_edges: 100}
  search: {}
- where:
    model: [goal]
    dataset: [citeseer]
  set: {like_weight: 0.5, unlike_weight: 1.5, cross_weight: 0.5, unlike_edges: 100,
    embedding_steps: 200}
  search: {}
- where:
    model: [goal]
    dataset: [pubmed]
  set: {own_weight: 2.5, like_weight: 2.5, unlike_weight: 0.5, cross_weight: 0.0,
    unlike_edges: 1, embedding_steps: 100, hidden: 256}
  search: {}
- where:
    model: [bm-gcn]
    dataset: [texas]
  set: {layers: 2}
  search: {}
strategy: {method: random, trials: 16, splits: 3, choose: mean}
