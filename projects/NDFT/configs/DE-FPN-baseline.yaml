# Table 7: ResNeXt-101 64x4d FPN without P6, on VisDrone, without adversaries.
_BASE_: FPN-baseline.yaml
MODEL:
  BACKBONE:
    NAME: build_resnet_pyramid_backbone
  RESNETS:
    NUM_GROUPS: 64
    WIDTH_PER_GROUP: 4
    STRIDE_IN_1X1: False
  ANCHOR_GENERATOR:
    SIZES: [[16], [32], [64], [128]]
  RPN:
    IN_FEATURES: [p2, p3, p4, p5]
  ROI_HEADS:
    BATCH_SIZE_PER_IMAGE: 512
DATASETS:
  TRAIN: [visdrone_train]
  TEST: [visdrone_val]
INPUT:
  MIN_SIZE_TRAIN: [800]
  MIN_SIZE_TEST: 800
  MAX_SIZE_TRAIN: 1440
  MAX_SIZE_TEST: 1440
