# Table 4: altitude.
_BASE_: baseline.yaml
NDFT:
  GAMMA: {altitude: 0.03}
