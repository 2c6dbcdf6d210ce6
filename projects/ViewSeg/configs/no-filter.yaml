# The paper without its filter: what the carried labels give alone.
_BASE_: paper.yaml
VIEWSEG:
  FILTER:
    STAGES: 0
