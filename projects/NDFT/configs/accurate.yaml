# For one GPU: fast's recipe with every block and channel of its ResNet, wider heads, and many more and larger crops.
_BASE_: fast.yaml
MODEL:
  TIMM:
    BLOCKS: []
    WIDTH: 1.0
  FPN:
    OUT_CHANNELS: 96
INPUT:
  OBJECT_CROP:
    MARGIN: 1.65
SOLVER:
  IMS_PER_BATCH: 64
  MAX_ITER: 20000
  CHECKPOINT_PERIOD: 4000
NDFT:
  QUEUE_SIZE: 1024
  HEAD:
    LEVELS: [4, 2]
    WIDTH: 128
