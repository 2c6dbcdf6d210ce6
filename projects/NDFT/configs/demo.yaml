# `ndft demo`: a short run of fast on the rendered town, with its geometry stated so that the baseline has the same.
_BASE_: fast.yaml
DATASETS:
  CLASSES: {person: [person], vehicle: [car, van, truck, bus]}
MODEL:
  ANCHOR_GENERATOR:
    SIZES: [[12], [28], [64]]
INPUT:
  SCALE: 1
  OBJECT_CROP:
    SIZE: 96
    ANYWHERE: 0.15
SOLVER:
  BASE_LR: 0.005
  WARMUP_ITERS: 30
  MAX_ITER: 1000
  CHECKPOINT_PERIOD: 250
