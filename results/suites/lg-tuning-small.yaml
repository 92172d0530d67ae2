# lg-tuning on the three small graphs. A split has only 59 to 80 validation nodes there, so the
# draws are compared on three splits.
include: lg-tuning.yaml
name: lg-tuning-small
set: {dataset: [texas, wisconsin, cornell]}
strategy: {method: random, trials: 16, splits: 3, choose: mean}
overrides:
  - where: {model: bm-gcn, dataset: texas}
    set: {layers: 2}
