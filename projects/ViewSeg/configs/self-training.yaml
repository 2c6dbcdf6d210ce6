# `fast`, with the model filling in what flow cannot reach. It needs many climbs and a long run, or it does harm.
_BASE_: fast.yaml
VIEWSEG:
  SELF_TRAINING:
    ROUNDS: 9
SOLVER:
  MAX_ITER: 2400
