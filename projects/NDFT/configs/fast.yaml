# The laptop preset: fast-baseline, told the scale that the flight logs imply.
_BASE_: fast-baseline.yaml
INPUT:
  RANGING:
    ENABLED: True
    TOLD: [scale]
    JITTER: 1.35
