# Table 4: view angle.
_BASE_: baseline.yaml
NDFT:
  GAMMA: {view: 0.01}
