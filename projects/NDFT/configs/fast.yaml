# The laptop preset: fast-baseline against small altitude, view and weather heads.
_BASE_: fast-baseline.yaml
NDFT:
  GAMMA: {altitude: 0.01, view: 0.01, weather: 0.01}
  REQUIRE_LABELS: False
  SCHEDULE: replay
  WARMUP_FRACTION: 0.25
  HEAD_STEPS: 150
  RESTART_PERIOD: 0
  HEAD:
    IN_FEATURE: p4
    LEVELS: [4, 2]
    WIDTH: 128
