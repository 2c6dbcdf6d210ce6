# The paper's Figure 2: a plain SegNet that sees only the street.
_BASE_: no-filter.yaml
VIEWSEG:
  LABELS: street
