# The laptop preset: fast-baseline against small altitude, view and weather heads.
_BASE_: fast-baseline.yaml
NDFT:
  GAMMA: {altitude: 0.01, view: 0.01, weather: 0.01}
