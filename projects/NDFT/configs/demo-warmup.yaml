# The first part of `ndft demo`: a plain detector for the rendered town, at a steady learning rate.
_BASE_: fast.yaml
DATASETS:
  CLASSES: {person: [person], vehicle: [car, van, truck, bus]}
MODEL:
  FPN:
    OUT_CHANNELS: 48
  ROI_BOX_HEAD:
    FC_DIM: 128
    POOLER_RESOLUTION: 5
INPUT:
  SCALE: 1
  OBJECT_CROP:
    SIZE: 96
    ANYWHERE: 0.15
SOLVER:
  BASE_LR: 0.0025
  LR_SCHEDULER_NAME: WarmupMultiStepLR
  STEPS: []
  MAX_ITER: 420
  WARMUP_ITERS: 20
  CHECKPOINT_PERIOD: 100
NDFT:
  GAMMA: {}
