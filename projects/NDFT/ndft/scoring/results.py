"""Detections as files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ndft.scoring.boxes import BoxTable, Floats
from vantage.data.dataset import Record
from vantage.data.names import short_names
from vantage.files import replacing

if TYPE_CHECKING:
    from detectron2.structures import Instances

DETECTIONS = "detections.json"


def instance_rows(frame: int, instances: "Instances") -> Floats:
    """A frame's predictions as `BoxTable` rows, rounded as the files hold them, so that both score alike."""
    found = instances.to("cpu")
    boxes = found.pred_boxes.tensor.double().numpy().copy()
    boxes[:, 2:] -= boxes[:, :2]
    scores = found.scores.double().numpy().round(6)
    return np.column_stack([np.full(len(found), frame), found.pred_classes.numpy(), boxes.round(2), scores])


def write_coco_results(path: Path, records: Sequence[Record], detections: BoxTable, category_ids: Sequence[int]) -> None:
    columns = (detections.frame, detections.label, detections.xywh, detections.score)
    names = short_names([record["file_name"] for record in records])
    with replacing(path) as file:
        file.write(b"[")
        for index, (frame, label, box, score) in enumerate(zip(*(column.tolist() for column in columns), strict=True)):
            entry = {"image_id": records[frame]["image_id"], "file_name": names[frame]}
            entry |= {"category_id": category_ids[label], "bbox": box, "score": score}
            file.write(f"{',' if index else ''}\n{json.dumps(entry)}".encode())
        file.write(b"\n]\n")
