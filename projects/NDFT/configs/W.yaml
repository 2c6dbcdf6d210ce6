# Table 4: weather.
_BASE_: baseline.yaml
NDFT:
  GAMMA: {weather: 0.01}
