# Section 4.3, second step: keep the features, and retrain the class and box layers on VisDrone's vehicles.
_BASE_: DE-FPN-baseline.yaml
MODEL:
  WEIGHTS: output/transfer-source
  TRAINABLE: [roi_heads.box_predictor]
DATASETS:
  CLASSES:
    vehicle: [car, van, truck, bus]
SOLVER:
  BASE_LR: 0.001
  MAX_ITER: 2000
  STEPS: [1600]
