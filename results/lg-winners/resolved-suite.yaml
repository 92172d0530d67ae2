name: lg-winners
splits: 10
seeds: 1
reference: lg-gnn
defaults: {epochs: 1000, patience: 100}
grid:
- dataset: [cora, citeseer, pubmed, texas, wisconsin, cornell, actor]
  model: [classic-mlp, classic-gcn, classic-gat, h2gcn, goal, simga, hog-gcn, bm-gcn,
    ordered-gnn, lg-gnn]
overrides:
- where:
    model: [bm-gcn]
    dataset: [texas]
  set: {layers: 2}
  search: {}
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
    model: [classic-mlp]
    dataset: [cora, texas, wisconsin]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.5}
  search: {}
- where:
    model: [classic-mlp]
    dataset: [citeseer, pubmed]
  set: {lr: 0.01, weight_decay: 5.0e-05, dropout: 0.5}
  search: {}
- where:
    model: [classic-mlp]
    dataset: [cornell]
  set: {lr: 0.03, weight_decay: 5.0e-06, dropout: 0.7}
  search: {}
- where:
    model: [classic-mlp]
    dataset: [actor]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.0}
  search: {}
- where:
    model: [classic-gcn]
    dataset: [cora, citeseer, pubmed, actor]
  set: {lr: 0.01, weight_decay: 5.0e-05, dropout: 0.5}
  search: {}
- where:
    model: [classic-gcn]
    dataset: [texas]
  set: {lr: 0.03, weight_decay: 5.0e-06, dropout: 0.7}
  search: {}
- where:
    model: [classic-gcn]
    dataset: [wisconsin]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.0}
  search: {}
- where:
    model: [classic-gcn]
    dataset: [cornell]
  set: {lr: 0.03, weight_decay: 5.0e-05, dropout: 0.0}
  search: {}
- where:
    model: [classic-gat]
    dataset: [cora, texas]
  set: {lr: 0.03, weight_decay: 5.0e-06, dropout: 0.7}
  search: {}
- where:
    model: [classic-gat]
    dataset: [citeseer]
  set: {lr: 0.003, weight_decay: 5.0e-05, dropout: 0.5}
  search: {}
- where:
    model: [classic-gat]
    dataset: [pubmed]
  set: {lr: 0.03, weight_decay: 5.0e-05, dropout: 0.0}
  search: {}
- where:
    model: [classic-gat]
    dataset: [wisconsin]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.5}
  search: {}
- where:
    model: [classic-gat]
    dataset: [cornell]
  set: {lr: 0.01, weight_decay: 5.0e-06, dropout: 0.0}
  search: {}
- where:
    model: [classic-gat]
    dataset: [actor]
  set: {lr: 0.003, weight_decay: 5.0e-06, dropout: 0.5}
  search: {}
- where:
    model: [h2gcn]
    dataset: [cora, citeseer]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.5}
  search: {}
- where:
    model: [h2gcn]
    dataset: [pubmed]
  set: {lr: 0.01, weight_decay: 5.0e-05, dropout: 0.5}
  search: {}
- where:
    model: [h2gcn]
    dataset: [texas, cornell]
  set: {lr: 0.03, weight_decay: 5.0e-06, dropout: 0.7}
  search: {}
- where:
    model: [h2gcn]
    dataset: [wisconsin]
  set: {lr: 0.03, weight_decay: 5.0e-05, dropout: 0.0}
  search: {}
- where:
    model: [h2gcn]
    dataset: [actor]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.0}
  search: {}
- where:
    model: [goal]
    dataset: [cora]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.7, own_weight: 1.0, like_weight: 2.5,
    unlike_weight: 3.5}
  search: {}
- where:
    model: [goal]
    dataset: [citeseer]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.7}
  search: {}
- where:
    model: [goal]
    dataset: [pubmed]
  set: {lr: 0.01, weight_decay: 5.0e-05, dropout: 0.5}
  search: {}
- where:
    model: [goal]
    dataset: [texas]
  set: {lr: 0.03, weight_decay: 5.0e-06, dropout: 0.7, own_weight: 2.5, like_weight: 2.5,
    unlike_weight: 0.5}
  search: {}
- where:
    model: [goal]
    dataset: [wisconsin, cornell]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.5, own_weight: 2.5, like_weight: 0.0,
    unlike_weight: 1.0}
  search: {}
- where:
    model: [goal]
    dataset: [actor]
  set: {lr: 0.03, weight_decay: 0.05, dropout: 0.2}
  search: {}
- where:
    model: [simga]
    dataset: [cora]
  set: {lr: 0.01, weight_decay: 5.0e-05, dropout: 0.5, feature_share: 0.5, skip_weight: 2.0}
  search: {}
- where:
    model: [simga]
    dataset: [citeseer, texas, cornell]
  set: {lr: 0.01, weight_decay: 0.05, dropout: 0.2, feature_share: 0.5, skip_weight: 2.0}
  search: {}
- where:
    model: [simga]
    dataset: [pubmed]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.5, feature_share: 1.0, skip_weight: 8.0}
  search: {}
- where:
    model: [simga]
    dataset: [wisconsin, actor]
  set: {lr: 0.03, weight_decay: 0.05, dropout: 0.2, feature_share: 1.0, skip_weight: 2.0}
  search: {}
- where:
    model: [hog-gcn]
    dataset: [cora, wisconsin]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.0}
  search: {}
- where:
    model: [hog-gcn]
    dataset: [citeseer]
  set: {lr: 0.003, weight_decay: 5.0e-05, dropout: 0.5}
  search: {}
- where:
    model: [hog-gcn]
    dataset: [pubmed]
  set: {lr: 0.01, weight_decay: 5.0e-05, dropout: 0.5}
  search: {}
- where:
    model: [hog-gcn]
    dataset: [texas, cornell]
  set: {lr: 0.01, weight_decay: 0.05, dropout: 0.7}
  search: {}
- where:
    model: [hog-gcn]
    dataset: [actor]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.7}
  search: {}
- where:
    model: [bm-gcn]
    dataset: [cora, citeseer]
  set: {lr: 0.001, weight_decay: 5.0e-06, dropout: 0.7}
  search: {}
- where:
    model: [bm-gcn]
    dataset: [pubmed, actor]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.5}
  search: {}
- where:
    model: [bm-gcn]
    dataset: [texas]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.7}
  search: {}
- where:
    model: [bm-gcn]
    dataset: [wisconsin, cornell]
  set: {lr: 0.03, weight_decay: 0.05, dropout: 0.2}
  search: {}
- where:
    model: [ordered-gnn]
    dataset: [cora]
  set: {lr: 0.001, weight_decay: 5.0e-05, dropout: 0.2}
  search: {}
- where:
    model: [ordered-gnn]
    dataset: [citeseer, cornell]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.5}
  search: {}
- where:
    model: [ordered-gnn]
    dataset: [pubmed, texas, wisconsin, actor]
  set: {lr: 0.01, weight_decay: 0.05, dropout: 0.2}
  search: {}
- where:
    model: [lg-gnn]
    dataset: [cora, citeseer, actor]
  set: {lr: 0.001, weight_decay: 5.0e-06, dropout: 0.7}
  search: {}
- where:
    model: [lg-gnn]
    dataset: [pubmed]
  set: {lr: 0.01, weight_decay: 5.0e-05, dropout: 0.5}
  search: {}
- where:
    model: [lg-gnn]
    dataset: [texas]
  set: {lr: 0.01, weight_decay: 0.0005, dropout: 0.5}
  search: {}
- where:
    model: [lg-gnn]
    dataset: [wisconsin]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.0}
  search: {}
- where:
    model: [lg-gnn]
    dataset: [cornell]
  set: {lr: 0.03, weight_decay: 0.005, dropout: 0.7}
  search: {}
strategy: {choose: split}
