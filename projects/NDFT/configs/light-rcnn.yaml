# A light two-stage network: a shortened ResNet-18 under a narrow pyramid, on crops of frames resized by their distance.
PROJECT: NDFT
MODEL:
  WEIGHTS: imagenet
  BACKBONE:
    NAME: build_timm_fpn_backbone
  TIMM:
    BLOCKS: [1, 1, 1]
    FREEZE_STATISTICS: True
  FPN:
    OUT_CHANNELS: 48
    NORM: BN
  ANCHOR_GENERATOR:
    SIZES: []  # from the boxes
    ASPECT_RATIOS: [[1.0]]
    OFFSET: 0.5
  PROPOSAL_GENERATOR:
    NAME: DenseRPN
  RPN:
    IN_FEATURES: []  # from the boxes
    LOSS_WEIGHT: 2.0
    PRE_NMS_TOPK_TRAIN: 100
    POST_NMS_TOPK_TRAIN: 40
    PRE_NMS_TOPK_TEST: 1000
    POST_NMS_TOPK_TEST: 500
  ROI_HEADS:
    NAME: LightROIHeads
    IN_FEATURES: [p2, p4]
    BATCH_SIZE_PER_IMAGE: 24
    POSITIVE_FRACTION: 0.5
  ROI_BOX_HEAD:
    NAME: FastRCNNConvFCHead
    NUM_FC: 2
    FC_DIM: 256
    POOLER_RESOLUTION: 5
    BBOX_REG_LOSS_WEIGHT: 0.5
    CLS_AGNOSTIC_BBOX_REG: True
INPUT:
  FIT_TO_BOXES: True
  OBJECT_CROP:
    ENABLED: True
    ANYWHERE: 0.3
    ZOOM: 2.2
  RANGING:
    ENABLED: True
SOLVER:
  IMS_PER_BATCH: 12
  OPTIMIZER: Muon
  BASE_LR: 0.002
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 50
  MAX_ITER: 5000
  CHECKPOINT_PERIOD: 250
  CLIP_GRADIENTS:
    ENABLED: True
    CLIP_VALUE: 5.0
NDFT:
  GAMMA: {altitude: 0.0, view: 0.0, weather: 0.0}
  REQUIRE_LABELS: False
  SCHEDULE: replay
  WARMUP_FRACTION: 0.25
  HEAD_STEPS: 150
  RESTART_PERIOD: 0
  HEAD:
    IN_FEATURE: p4
    LEVELS: [4]
    WIDTH: 64
