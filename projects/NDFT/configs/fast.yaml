# The laptop preset: fast-baseline with frames resized by their distance, against small altitude, view and weather heads.
_BASE_: fast-baseline.yaml
INPUT:
  RANGING:
    ENABLED: True
NDFT:
  GAMMA: {altitude: 0.1, view: 0.1, weather: 0.1}
