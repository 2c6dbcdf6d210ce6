"""Run a model on image files: drawn copies and one detections.json."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from torchvision.ops import nms

from ndft.drawing import draw
from ndft.predictor import Predictor
from ndft.scoring.boxes import BoxTable
from ndft.scoring.results import DETECTIONS, instance_rows, write_coco_results
from vantage.data.dataset import new_record
from vantage.data.names import short_names
from vantage.errors import InputError
from vantage.media.images import IMAGE_SUFFIXES, find_images, read_image
from vantage.terminal import track

logger = logging.getLogger(__name__)

_SAME_BOX = 0.9  # a box that is offered under two classes is drawn and counted as the likelier one


@dataclass(frozen=True)
class Outcome:
    """
    Attributes:
        objects: detections at or above the threshold.
        skipped: files that could not be read.
    """

    images: int
    objects: int
    skipped: list[Path]


def predict_files(
    predictor: Predictor, inputs: Sequence[Path], output: Path, threshold: float = 0.5, drawn: bool = True
) -> Outcome:
    """Outputs keep the folders that tell the inputs apart. The threshold applies to drawing only."""
    paths = _collect(inputs, output)
    targets = [output / name for name in short_names(paths)]
    if drawn:
        _protect(paths, targets, output)
    output.mkdir(parents=True, exist_ok=True)
    rows, skipped, objects = [], [], 0
    try:
        for frame, path in track(enumerate(paths), "image", len(paths)):
            try:
                image = read_image(path)
            except InputError as error:
                logger.warning("Skipped %s", error)
                skipped.append(path)
                continue
            found = predictor(image)
            rows.append(instance_rows(frame, found))
            confident = found[found.scores >= threshold]
            confident = confident[nms(confident.pred_boxes.tensor, confident.scores, _SAME_BOX)]
            objects += len(confident)
            if drawn:
                targets[frame].parent.mkdir(parents=True, exist_ok=True)
                Image.fromarray(draw(image, confident, predictor.classes)).save(targets[frame], quality=92)
    finally:  # an interrupted job keeps what it found
        records = [new_record(path, frame) for frame, path in enumerate(paths)]
        write_coco_results(output / DETECTIONS, records, BoxTable.concatenate(rows), predictor.category_ids)
    return Outcome(len(rows), objects, skipped)


def _collect(inputs: Sequence[Path], output: Path) -> list[Path]:
    paths = []
    for given in (Path(os.path.abspath(path)) for path in inputs):
        if given.is_dir():
            # An output folder inside an input folder holds an earlier job's drawings.
            inner = Path(os.path.abspath(output))
            earlier = given in inner.parents and (inner / DETECTIONS).exists()
            found = [path for path in find_images(given) if not (earlier and inner in path.parents)]
            if not found:
                raise InputError(f"{given} holds no images.")
            paths += found
        elif not given.exists():
            raise InputError(f"{given} does not exist.")
        elif given.suffix.lower() not in IMAGE_SUFFIXES:
            raise InputError(f"{given} is not an image ({', '.join(sorted(IMAGE_SUFFIXES))}).")
        else:
            paths.append(given)
    return list(dict.fromkeys(paths))


def _protect(paths: Sequence[Path], targets: Sequence[Path], output: Path) -> None:
    """Drawings may replace an earlier job's drawings, and nothing else."""
    folders = {path.resolve().parent for path in paths} | {path.parent.resolve() for path in paths}
    is_ours = (output / DETECTIONS).exists()
    for target in targets:
        if target.resolve().parent in folders or (target.exists() and not is_ours):
            raise InputError(
                f"Drawing would overwrite or mix with the images in {target.parent}. Choose another --output."
            )
