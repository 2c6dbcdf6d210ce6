# The laptop preset: fast-baseline with frames resized by their distance. Its heads only watch; fast-ndft faces them.
_BASE_: fast-baseline.yaml
INPUT:
  RANGING:
    ENABLED: True
NDFT:
  GAMMA: {altitude: 0.0, view: 0.0, weather: 0.0}
