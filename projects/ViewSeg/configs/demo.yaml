# `viewseg demo`: a few minutes of `fast`, for climbs of 240x160.
_BASE_: fast.yaml
INPUT:
  PATCH:
    SIZE: 96
    ZOOM: [0.6, 1.6]
SOLVER:
  MAX_ITER: 600
  CHECKPOINT_PERIOD: 100
