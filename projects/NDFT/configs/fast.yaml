# The laptop preset: fast-baseline, told the scale that the flight logs imply.
_BASE_: fast-baseline.yaml
MODEL:
  DENSE_HEAD:
    SCALE_LOSS_WEIGHT: 0.2
INPUT:
  RANGING:
    ENABLED: True
    TOLD: [scale]
    JITTER: 1.6
