# Section 4.3, first step: DE-FPN on UAVDT.
_BASE_: DE-FPN.yaml
DATASETS:
  TRAIN: [uavdt_trainval]
  TEST: [uavdt_test]
