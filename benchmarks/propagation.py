"""`viewseg propagate` beside DIS with a forward-backward check, ten frames on from one labelled CamVid val frame."""

import argparse
import itertools
import shutil
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from vantage.masks.codes import NAMED_CODES
from vantage.masks.pictures import UNLABELLED, Mask
from vantage.media.images import find_images
from viewseg.labels.propagate import propagate
from viewseg.scoring import class_iou, count_pixels

CODE = NAMED_CODES["camvid"]
STEPS = 10


def ours(frames: Sequence[Path], labels: Path, flow: str) -> Mask:
    with tempfile.TemporaryDirectory() as folder:
        (copies := Path(folder, "frames")).mkdir()
        for frame in frames:
            shutil.copy(frame, copies)
        propagate(copies, labels, Path(folder, "out"), "camvid", flow)
        return CODE.read(Path(folder, "out", frames[-1].name))


def peer(frames: Sequence[Path], labels: Path, tolerance_px: float) -> Mask:
    dis: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    images, mask = [cv2.imread(str(frame), cv2.IMREAD_GRAYSCALE) for frame in frames], CODE.read(labels)
    y, x = np.indices(mask.shape, np.float32)
    for before, after in itertools.pairwise(images):
        back, forth = dis.calc(after, before, None), dis.calc(before, after, None)
        places = x + back[..., 0], y + back[..., 1]
        mask = np.asarray(cv2.remap(mask, *places, cv2.INTER_NEAREST, borderValue=UNLABELLED), np.uint8)
        mask[np.linalg.norm(back + cv2.remap(forth, *places, cv2.INTER_LINEAR), axis=2) > tolerance_px] = UNLABELLED
    return mask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camvid", type=Path)
    parser.add_argument(
        "--first", type=int, default=5, help="the first labelled frame; every tenth after it is another"
    )
    args = parser.parse_args()
    frames = find_images(args.camvid / "val")
    methods = {f"viewseg propagate --flow {flow}": partial(ours, flow=flow) for flow in ("dis", "farneback")}
    methods |= {f"DIS, checked to {pixels} px": partial(peer, tolerance_px=pixels) for pixels in (1, 2)}
    runs = defaultdict(list)
    for start in range(args.first, len(frames) - STEPS, STEPS):
        first, last = (args.camvid / "valannot" / frames[index].name for index in (start, start + STEPS))
        for name, method in methods.items():
            began = time.perf_counter()
            mask = method(frames[start : start + STEPS + 1], first)
            seconds, truth = time.perf_counter() - began, np.where(mask == UNLABELLED, mask, CODE.read(last))
            runs[name].append((count_pixels(mask, truth, len(CODE.classes)), (mask != UNLABELLED).mean(), seconds))
    for name, results in runs.items():
        counts, coverage, spent = (np.mean(column, axis=0) for column in zip(*results, strict=True))
        miou = np.nanmean(class_iou(counts))
        print(f"{name}: mIoU {miou:.1f}, coverage {coverage:.1%}, {STEPS / spent:.1f} frames a second")


if __name__ == "__main__":
    main()
