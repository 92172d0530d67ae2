# Question: does TFI rank features by what graph convolution adds to them, as in the paper's Figure 2?
# Budget: one configuration for both models, with at most 200 epochs.
# Margin: 0.5 points.
splits: 10
margin: 0.5
defaults:
  {dataset: roman-empire, score_on: normalized,
   layers: 2, hidden: 64, lr: 1e-2, weight_decay: 0, dropout: 0.2, epochs: 200, patience: 50}
grid: {model: [gcn, mlp], bins: 10, bin: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
