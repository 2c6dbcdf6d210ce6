# Gradient reversal in place of the negative entropy (section 3.2).
_BASE_: A+V+W.yaml
NDFT:
  OBJECTIVE: reversal
