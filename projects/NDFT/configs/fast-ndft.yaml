# fast, trained against its altitude, view and weather heads.
_BASE_: fast.yaml
NDFT:
  GAMMA: {altitude: 0.1, view: 0.1, weather: 0.1}
