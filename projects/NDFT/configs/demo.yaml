# The second part of `ndft demo`, which goes on from demo-warmup's weights: once as it is, and once without the logs.
_BASE_: demo-warmup.yaml
SEED: 1
INPUT:
  RANGING:
    ENABLED: True
SOLVER:
  LR_SCHEDULER_NAME: WarmupCosineLR
  MAX_ITER: 160
  WARMUP_ITERS: 5
NDFT:
  GAMMA: {altitude: 0.1, view: 0.1, weather: 0.1}
  WARMUP_FRACTION: 0
  HEAD_STEPS: 30
  REPLAY:
    BETA: 0.9
