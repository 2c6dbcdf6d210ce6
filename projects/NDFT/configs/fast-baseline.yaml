# The laptop preset without adversaries (γ = 0): ResNet-18 under a narrow pyramid, trained on crops.
PROJECT: NDFT
MODEL:
  WEIGHTS: imagenet
  BACKBONE:
    NAME: build_timm_fpn_backbone
    FREEZE_AT: 1
  TIMM:
    NAME: resnet18.tv_in1k
  FPN:
    OUT_CHANNELS: 64
  ANCHOR_GENERATOR:
    SIZES: []  # from the boxes
    ASPECT_RATIOS: [[1.0]]
    OFFSET: 0.5
  PROPOSAL_GENERATOR:
    NAME: DenseRPN
  RPN:
    IN_FEATURES: []  # from the boxes
    PRE_NMS_TOPK_TRAIN: 100
    POST_NMS_TOPK_TRAIN: 40
    PRE_NMS_TOPK_TEST: 1500
    POST_NMS_TOPK_TEST: 500
  ROI_HEADS:
    NAME: LightROIHeads
    IN_FEATURES: [p2]
    BATCH_SIZE_PER_IMAGE: 24
    POSITIVE_FRACTION: 0.5
  ROI_BOX_HEAD:
    NAME: FastRCNNConvFCHead
    NUM_FC: 2
    FC_DIM: 256
    POOLER_RESOLUTION: 7
    CLS_AGNOSTIC_BBOX_REG: True
INPUT:
  FIT_TO_BOXES: True
  OBJECT_CROP:
    ENABLED: True
SOLVER:
  OPTIMIZER: AdamW
  BASE_LR: 0.001
  BACKBONE_LR_FACTOR: 0.5
  WEIGHT_DECAY: 0.05
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 50
  IMS_PER_BATCH: 8
  MAX_ITER: 3000
  CHECKPOINT_PERIOD: 250
  CLIP_GRADIENTS:
    ENABLED: True
    CLIP_VALUE: 5.0
