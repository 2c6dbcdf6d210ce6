# The first part of `ndft demo`: a plain detector for the rendered town, at a steady learning rate.
# So short a run leans on ImageNet's features, so its ResNet is deeper, and its crops are not relit, blurred or stretched.
_BASE_: fast-baseline.yaml
DATASETS:
  CLASSES: {person: [person], vehicle: [car, van, truck, bus]}
MODEL:
  TIMM:
    BLOCKS: [1, 2, 2]
  ANCHOR_GENERATOR:
    SIZES: [[12], [28], [64]]
INPUT:
  SCALE: 1.0
  OBJECT_CROP:
    SIZE: 96
    ZOOM: 1.4
  AUGMENT:
    LIGHT: 0.0
    BLUR: 0.0
    STRETCH: 1.0
SOLVER:
  LR_SCHEDULER_NAME: WarmupMultiStepLR
  STEPS: []
  MAX_ITER: 850
  WARMUP_ITERS: 20
  CHECKPOINT_PERIOD: 250
