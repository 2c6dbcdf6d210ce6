# The second part of `ndft demo`, which goes on from demo-warmup's weights: once as it is, and once without GAMMA.
_BASE_: demo-warmup.yaml
SEED: 1
SOLVER:
  LR_SCHEDULER_NAME: WarmupCosineLR
  MAX_ITER: 160
  WARMUP_ITERS: 5
NDFT:
  GAMMA: {altitude: 0.01, view: 0.01, weather: 0.01}
  WARMUP_FRACTION: 0
  HEAD_STEPS: 30
  REPLAY:
    BETA: 0.9
