# Section 4.1: all three nuisances, on the pyramid.
_BASE_: FPN-baseline.yaml
NDFT:
  GAMMA: {altitude: 0.005, view: 0.005, weather: 0.005}
