# The laptop preset: ResNet-18 to stride 16 under a light decoder, trained on patches.
PROJECT: ViewSeg
MODEL:
  WEIGHTS: imagenet
  BACKBONE:
    NAME: build_timm_backbone
  TIMM:
    OUT_FEATURES: [res1, res2, res3, res4]
  SEM_SEG_HEAD:
    NAME: SkipHead
    IOU_WEIGHT: 1.0
    CLASS_BALANCE: 0.3
INPUT:
  PATCH:
    SIZE: 128
    ZOOM: [0.35, 1.3]
    ROTATION: 180.0
    COLOUR: 0.4
    CLASS_BALANCE: 0.7
VIEWSEG:
  STREET_SHARE: 0.2
SOLVER:
  OPTIMIZER: Muon
  BASE_LR: 0.0015
  WEIGHT_DECAY: 0.05
  IMS_PER_BATCH: 8
  LR_SCHEDULER_NAME: WarmupCosineLR
  WARMUP_ITERS: 30
  MAX_ITER: 1600
  CHECKPOINT_PERIOD: 250
  CLIP_GRADIENTS:
    ENABLED: True
    CLIP_VALUE: 5.0
