"""The model zoo's R50-FPN, at HIT-UAV's size and from ImageNet weights, in Detectron2's hands and in ours."""

import contextlib
import io
import json
from collections.abc import Sequence
from pathlib import Path

import cv2
import supervision as sv
import torch
from detectron2 import model_zoo
from detectron2.config import CfgNode
from detectron2.engine import DefaultPredictor, DefaultTrainer
from detectron2.evaluation.coco_evaluation import instances_to_coco_json
from detectron2.utils.events import EventStorage
from timing import Bench

from ndft.instances import to_supervision
from ndft.project import NDFT
from vantage.engine.trainer import PhasedTrainer
from vantage.models.jobs import Job

_PARTS = {
    "MODEL.META_ARCHITECTURE": ("NDFTRCNN", "GeneralizedRCNN"),
    "MODEL.PROPOSAL_GENERATOR.NAME": ("IgnoringRPN", "RPN"),
    "MODEL.ROI_HEADS.NAME": ("IgnoringROIHeads", "StandardROIHeads"),
}
_SUITED = "MODEL.WEIGHTS imagenet INPUT.MIN_SIZE_TRAIN 512 INPUT.MIN_SIZE_TEST 512 SOLVER.WARMUP_ITERS 20"
_ANCHORS = "MODEL.ANCHOR_GENERATOR.SIZES", "[[16], [32], [64], [128], [256]]"


def in_our_trainer(bench: Bench) -> PhasedTrainer:
    batch = 16 if bench.has_gpu else 2
    sized = (
        f"SOLVER.IMS_PER_BATCH {batch} SOLVER.BASE_LR {0.005 * (batch / 2) ** 0.5} OUTPUT_DIR {bench.scratch / 'r50'}"
    )
    parts = [word for key, (ours, _) in _PARTS.items() for word in (key, ours)]
    file = model_zoo.get_config_file("COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml")
    opts = [*parts, *_SUITED.split(), *_ANCHORS, *sized.split()]
    return NDFT().prepare_training(Job(file, str(bench.hit_uav), opts=opts))


class StockTrainer:
    """`DefaultTrainer`, with the config and the present weights of one of ours, and with AMP on a GPU."""

    def __init__(self, ours: PhasedTrainer) -> None:
        self.cfg = cfg = ours.cfg.clone()
        cfg.merge_from_list([word for key, (_, stock) in _PARTS.items() for word in (key, stock)])
        cfg.MODEL.ROI_HEADS.NAME = "Res5ROIHeads" if "Res5" in ours.cfg.MODEL.ROI_HEADS.NAME else "StandardROIHeads"
        cfg.SOLVER.AMP.ENABLED = ours.device.type == "cuda"
        cfg.DATALOADER.NUM_WORKERS = 8 * cfg.SOLVER.AMP.ENABLED
        cfg.MODEL.WEIGHTS, cfg.DATASETS.TEST = "", ()
        cfg.OUTPUT_DIR += "-stock"
        Path(cfg.OUTPUT_DIR).mkdir(exist_ok=True)
        with contextlib.redirect_stdout(io.StringIO()):  # where it sends its log from now on
            self._trainer, self.steps_done = DefaultTrainer(cfg), 0
        self._trainer.model.load_state_dict(NDFT().weights(ours.model))

    def train(self, steps: int) -> None:
        with EventStorage():
            for _ in range(steps):
                self._trainer.run_step()
                self._trainer.scheduler.step()
        self.steps_done += steps

    def predictor(self) -> StockPredictor:
        return StockPredictor(self.cfg, self._trainer.model.state_dict())


class StockPredictor:
    """`DefaultPredictor`, behind the interface that our scoring takes."""

    def __init__(self, cfg: CfgNode, weights: dict[str, torch.Tensor]) -> None:
        cfg = cfg.clone()
        cfg.DATASETS.TEST = ()
        self.stock = DefaultPredictor(cfg)
        self.stock.model.load_state_dict(weights)

    def __call__(self, path: str | Path, conditions: object = None) -> sv.Detections:
        return to_supervision(self.stock(cv2.imread(str(path)))["instances"])


def predict_files(predictor: StockPredictor, files: Sequence[Path], output: Path) -> None:
    """As Detectron2's tutorial would go from files to COCO results."""
    found = (predictor.stock(cv2.imread(str(file)))["instances"].to("cpu") for file in files)
    output.write_text(
        json.dumps([row for index, one in enumerate(found) for row in instances_to_coco_json(one, index)])
    )
