# Does Contrast beat tuned baselines? Reduced to run in minutes on two cores:
#   gfsbench sweep examples/contrast.yaml && gfsbench report results/contrast
include: baselines
set:
  dataset: [wisconsin, cora]
  model: [mlp, gcn, sage]
  hidden: [32, 64]
  layers: [1, 2]
  epochs: 200
  patience: 50
add: {model: "own_network:Contrast"}
reference: "own_network:Contrast"
names: {"own_network:Contrast": Contrast}
splits: 5
strategy: {method: random, trials: 4}
