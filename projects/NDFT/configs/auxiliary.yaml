# Table 6: the features help the heads instead of hiding from them, so the heads need no restarts and no gate.
_BASE_: A+V+W.yaml
NDFT:
  OBJECTIVE: auxiliary
  SCHEDULE: replay
  REPLAY: {BETA: 0.0}
  RESTART_PERIOD: 0
