# Table 4: view angle and weather.
_BASE_: baseline.yaml
NDFT:
  GAMMA: {view: 0.01, weather: 0.01}
