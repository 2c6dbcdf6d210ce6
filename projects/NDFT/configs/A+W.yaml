# Table 4: altitude and weather.
_BASE_: baseline.yaml
NDFT:
  GAMMA: {altitude: 0.01, weather: 0.01}
