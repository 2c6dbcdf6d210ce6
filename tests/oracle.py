"""pycocotools' answer, on a dataset that holds only the chosen frames."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def pycocotools_scores(records, detections, classes, frames):
    frames = list(frames)
    truths = []
    for frame in frames:
        entries = [(box["category_id"], box["bbox"], box["iscrowd"]) for box in records[frame]["annotations"]]
        entries += [(label, box, 1) for box in records[frame]["ignore_regions"] for label in range(classes)]
        truths += [{"image_id": frame, "category_id": c, "bbox": box, "iscrowd": crowd} for c, box, crowd in entries]
    chosen = detections[np.isin(detections.frame, frames)]
    columns = (chosen.frame, chosen.label, chosen.xywh, chosen.score)
    found = [
        {"image_id": frame, "category_id": label, "bbox": box, "score": score}
        for frame, label, box, score in zip(*(column.tolist() for column in columns), strict=True)
    ]

    def api(entries):
        coco = COCO()
        coco.dataset = {
            "images": [{"id": frame} for frame in frames],
            "categories": [{"id": label} for label in range(classes)],
            "annotations": [entry | {"id": index, "area": 1} for index, entry in enumerate(entries, 1)],
        }
        coco.createIndex()
        return coco

    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(api(truths), api(found), "bbox")
        evaluation.params.maxDets, evaluation.params.areaRng = [500], [[0, 1e10]]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]
    parts = {"AP": precision, "AP50": precision[0], "AP70": precision[4], "AP75": precision[5]}
    return {name: 100 * part[part > -1].mean() if (part > -1).any() else None for name, part in parts.items()}
