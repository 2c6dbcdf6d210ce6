# The second part of `ndft demo`, which goes on from demo-warmup's weights: once as it is, and once without the logs.
# It is too short to learn a range of scales, so every frame is resized to the usual one.
_BASE_: demo-warmup.yaml
SEED: 1
INPUT:
  RANGING:
    ENABLED: True
    TOLD: [scale]
    SPAN: [1, 1]
    DROPOUT: 0.05
SOLVER:
  LR_SCHEDULER_NAME: WarmupCosineLR
  MAX_ITER: 300
  WARMUP_ITERS: 5
