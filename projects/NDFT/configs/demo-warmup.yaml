# The first part of `ndft demo`: a plain detector for the rendered town, at a steady learning rate.
_BASE_: fast-baseline.yaml
DATASETS:
  CLASSES: {person: [person], vehicle: [car, van, truck, bus]}
MODEL:
  TIMM:
    BLOCKS: []
  ROI_BOX_HEAD:
    FC_DIM: 128
INPUT:
  SCALE: 1
  OBJECT_CROP:
    SIZE: 96
    ANYWHERE: 0.15
    ZOOM: 1.2
SOLVER:
  IMS_PER_BATCH: 16
  BASE_LR: 0.0025
  LR_SCHEDULER_NAME: WarmupMultiStepLR
  STEPS: []
  MAX_ITER: 420
  WARMUP_ITERS: 20
  CHECKPOINT_PERIOD: 100
