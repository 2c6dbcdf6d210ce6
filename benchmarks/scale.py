"""A detector on one split as users' footage differs from it: larger, in mosaics, zoomed, and with bad or no logs.

Each variant is written as a dataset under file names that say nothing, and scored by `ndft eval`.
"""

import argparse
import contextlib
import io
import itertools
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from ndft.cli import main as ndft
from vantage.data.dataset import Record
from vantage.data.folder import open_dataset
from vantage.files import open_text, read_json, write_text
from vantage.media.images import Pixels, read_image
from vantage.tables import write_rows

COLUMNS, ROWS = 6, 4
_LOGGED = ("altitude_m", "pitch_deg")


@dataclass(frozen=True)
class Labelled:
    """`boxes` are rows of left, top, width, height, label, and whether it is ignored."""

    image: Pixels
    boxes: np.ndarray
    conditions: dict[str, Any]

    @classmethod
    def of(cls, record: Record, class_count: int) -> Labelled:
        boxes = [[*box["bbox"], box["category_id"], box["iscrowd"]] for box in record["annotations"]]
        boxes += [[*box, label, 1] for box in record["ignore_regions"] for label in range(class_count)]
        known = {key: record["conditions"][key] for key in _LOGGED}
        return cls(read_image(record["file_name"]), np.reshape(boxes, (-1, 6)), known)


type Frames = Iterable[Labelled]


def enlarged(frames: Frames, times: int = 3) -> Iterator[Labelled]:
    for frame in frames:
        image = np.asarray(cv2.resize(frame.image, None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC), np.uint8)
        yield replace(frame, image=image, boxes=frame.boxes * [times, times, times, times, 1, 1])


def middles(frames: Frames) -> Iterator[Labelled]:
    """The middle half of each side. An object that the edge cuts is ignored."""
    for frame in frames:
        size, boxes = np.array(frame.image.shape[1::-1]) // 2, frame.boxes.copy()
        (left, top), whole = size // 2, boxes[:, 2:4].prod(axis=1)
        low, high = (boxes[:, :2] - size // 2).clip(0, size), (boxes[:, :2] + boxes[:, 2:4] - size // 2).clip(0, size)
        boxes[:, :4], shown = np.hstack([low, high - low]), (high - low).prod(axis=1)
        boxes[shown < 0.9 * whole, 5] = 1
        yield replace(frame, image=frame.image[top:, left:][: size[1], : size[0]], boxes=boxes[shown > 0])


def mosaics(frames: Frames) -> Iterator[Labelled]:
    """A mosaic has no one height. A last one that is not full is filled with black."""
    for batch in itertools.batched(frames, COLUMNS * ROWS, strict=False):
        height, width, _ = batch[0].image.shape
        image, boxes = np.zeros((ROWS * height, COLUMNS * width, 3), np.uint8), []
        for place, frame in enumerate(batch):
            left, top = place % COLUMNS * width, place // COLUMNS * height
            image[top : top + height, left : left + width] = frame.image
            boxes.append(frame.boxes + np.array([left, top, 0, 0, 0, 0]))
        yield Labelled(image, np.concatenate(boxes), {})


def unlogged(frames: Frames) -> Iterator[Labelled]:
    return (replace(frame, conditions={}) for frame in frames)


def above_the_sea(frames: Frames) -> Iterator[Labelled]:
    return (replace(f, conditions=f.conditions | {"altitude_m": f.conditions["altitude_m"] + 400}) for f in frames)


VARIANTS: dict[str, Callable[[Frames], Frames]] = {
    "originals": lambda frames: frames,
    "enlarged": enlarged,
    "sea-level": above_the_sea,
    "middles": middles,
    "zoomed": lambda frames: enlarged(middles(frames), 2),
    "unlogged": unlogged,
    "unlogged-enlarged": lambda frames: enlarged(unlogged(frames)),
    "unlogged-mosaics": mosaics,
}


def write_variant(root: Path, frames: Frames, classes: Sequence[str]) -> None:
    images, boxes, rows = [], [], [["file", *_LOGGED]]
    (root / "val").mkdir(parents=True)
    for number, frame in enumerate(frames):
        Image.fromarray(frame.image).save(root / "val" / (name := f"{number:05}.jpg"), quality=97)
        images.append({"id": number, "file_name": name, "width": frame.image.shape[1], "height": len(frame.image)})
        rows += [[f"val/{name}", *frame.conditions.values()]] * bool(frame.conditions)
        for *box, label, crowd in frame.boxes.tolist():
            boxes.append({"image_id": number, "category_id": int(label), "bbox": box, "iscrowd": int(crowd)})
    categories = [{"id": label, "name": name} for label, name in enumerate(classes)]
    document = {"images": images, "annotations": boxes, "categories": categories}
    write_text(root / "annotations" / "instances_val.json", json.dumps(document))
    if len(rows) > 1:
        with open_text(root / "conditions.csv") as file:
            write_rows(file, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("dataset", type=Path, help="its val frames are of one size, and have altitude and pitch")
    parser.add_argument("--only", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every N-th frame")
    parser.add_argument("--scale", help="as for `ndft eval`; 1 shows what the search gains")
    args = parser.parse_args()
    dataset = open_dataset(args.dataset)
    records = dataset.records("val")[:: args.every]
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            frames = VARIANTS[name](Labelled.of(record, len(dataset.classes)) for record in records)
            write_variant(root := Path(folder, "data"), frames, dataset.classes)
            command = ["eval", args.model, "--dataset", str(root), "OUTPUT_DIR", f"{folder}/scored"]
            start = time.perf_counter()
            with contextlib.redirect_stdout(io.StringIO()):
                ndft([*command, *["--scale", args.scale] * bool(args.scale)])
            results, seconds = read_json(Path(folder, "scored/results.json")), time.perf_counter() - start
        chosen = [text for text in results["warnings"] if "the pictures" in text]
        scores = ", ".join(f"{key} {results['overall'][key]:.1f}" for key in ("AP", "AP50"))
        print(f"{name}: {scores}, {seconds:.0f} s.", *chosen, flush=True)


if __name__ == "__main__":
    main()
