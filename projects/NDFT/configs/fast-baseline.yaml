# The laptop preset without flight logs: one stage, on half the channels of a shortened ResNet-18, trained on crops.
PROJECT: NDFT
MODEL:
  META_ARCHITECTURE: OneStageDetector
  WEIGHTS: imagenet
  BACKBONE:
    NAME: build_timm_fpn_backbone
    FREEZE_AT: 0
  TIMM:
    BLOCKS: [1, 1, 1]
    WIDTH: 0.5
  FPN:
    OUT_CHANNELS: 32
    NORM: BN
  ANCHOR_GENERATOR:
    SIZES: []  # from the boxes
  RPN:
    IN_FEATURES: []  # from the boxes
    LOSS_WEIGHT: 2.0
    PRE_NMS_TOPK_TEST: 1920  # for each megapixel; TensorRT takes 3,840 at most
  ROI_HEADS:
    SCORE_THRESH_TEST: 0.01
    NMS_THRESH_TEST: 0.55
INPUT:
  FIT_TO_BOXES: True
  OBJECT_CROP:
    ENABLED: True
    ANYWHERE: 0.3
    CLASS_BALANCE: 0.5
    ZOOM: 1.6
    LARGEST: 116
  AUGMENT:
    LIGHT: 0.5
    BLUR: 0.1
    STRETCH: 1.1
    TURNS: True
    FADE: 0.6
SOLVER:
  IMS_PER_BATCH: 12
  OPTIMIZER: Muon
  BASE_LR: 0.003
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 200
  MAX_ITER: 11000
  CHECKPOINT_PERIOD: 1000
  CLIP_GRADIENTS:
    ENABLED: True
    CLIP_VALUE: 5.0
NDFT:  # for the heads that NDFT.GAMMA adds
  REQUIRE_LABELS: False
  SCHEDULE: replay
  WARMUP_FRACTION: 0.25
  HEAD_STEPS: 150
  RESTART_PERIOD: 0
  HEAD:
    IN_FEATURE: p4
    LEVELS: [4]
    WIDTH: 64
