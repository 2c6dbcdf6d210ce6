# The first part of `ndft demo`: a plain detector for the rendered town, at a steady learning rate.
# So short a run leans on ImageNet's features, so its ResNet is whole and its crops are not augmented.
_BASE_: fast-baseline.yaml
DATASETS:
  CLASSES: {person: [person], vehicle: [car, van, truck, bus]}
MODEL:
  BACKBONE:
    FREEZE_AT: 2
  TIMM:
    BLOCKS: []
    WIDTH: 1.0
    FREEZE_STATISTICS: True
  ANCHOR_GENERATOR:
    SIZES: [[12], [28], [64]]
INPUT:
  SCALE: 1
  OBJECT_CROP:
    SIZE: 96
    ANYWHERE: 0.2
    ZOOM: 1.3
  AUGMENT:
    LIGHT: 0
    BLUR: 0
    STRETCH: 1
SOLVER:
  LR_SCHEDULER_NAME: WarmupMultiStepLR
  STEPS: []
  MAX_ITER: 460
  WARMUP_ITERS: 20
  CHECKPOINT_PERIOD: 100
