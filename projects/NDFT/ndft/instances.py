"""Between Detectron2's detections and supervision's."""

import supervision as sv
import torch
from detectron2.structures import Boxes, Instances


def to_supervision(instances: Instances) -> sv.Detections:
    """With `tracker_id`, if the instances have `track_ids`."""
    found = instances.to("cpu")
    return sv.Detections(
        found.pred_boxes.tensor.numpy(),
        confidence=found.scores.numpy(),
        class_id=found.pred_classes.numpy(),
        tracker_id=found.track_ids.numpy() if found.has("track_ids") else None,
    )


def to_instances(found: sv.Detections, shape: tuple[int, ...]) -> Instances:
    """For an image of that height and width."""
    fields = {"scores": found.confidence, "pred_classes": found.class_id, "track_ids": found.tracker_id}
    tensors = {name: torch.from_numpy(values) for name, values in fields.items() if values is not None}
    return Instances(shape[:2], pred_boxes=Boxes(torch.from_numpy(found.xyxy)), **tensors)
