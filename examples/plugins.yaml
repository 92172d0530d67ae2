# gfsbench sweep examples/plugins.yaml && gfsbench report results/plugins
name: plugins
splits: 2
defaults: {dataset: "own_dataset:ring", hidden: 16, epochs: 50, dropout: 0.2, ratio: 0.5}
grid:
  model: [gcn, "own_model:TwoBand"]  # with PyG installed, also "own_layer:gin"
  selector: [none, "own_selector:fisher"]
