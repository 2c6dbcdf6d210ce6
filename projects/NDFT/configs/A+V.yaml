# Table 4: altitude and view angle.
_BASE_: baseline.yaml
NDFT:
  GAMMA: {altitude: 0.01, view: 0.01}
