# Table 7: all three nuisances. VisDrone ships no labels for them, so it needs a conditions.csv.
_BASE_: DE-FPN-baseline.yaml
NDFT:
  GAMMA: {altitude: 0.005, view: 0.005, weather: 0.005}
