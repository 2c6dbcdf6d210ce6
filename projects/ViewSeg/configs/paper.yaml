# The paper: a SegNet from random weights, one shared 3x3 filter, Farnebäck's flow, two street frames to one aerial.
PROJECT: ViewSeg
VIEWSEG:
  FLOW: farneback
SOLVER:
  OPTIMIZER: Adam
  BASE_LR: 0.001
  WEIGHT_DECAY: 0.0
  IMS_PER_BATCH: 4
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 200
  MAX_ITER: 30000
  CHECKPOINT_PERIOD: 1000
