# Table 4: all three nuisances.
_BASE_: baseline.yaml
NDFT:
  GAMMA: {altitude: 0.01, view: 0.01, weather: 0.01}
