"""Write flights as a COCO dataset, and climbs as images and masks: the work of `vantage render`."""

import json
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from vantage.data import condition_table
from vantage.files import write_text
from vantage.geometry import earth
from vantage.masks.class_lists import write_classes
from vantage.masks.pictures import write_mask
from vantage.media.images import Pixels
from vantage.media.video import writing_video
from vantage.outputs import Outputs
from vantage.synthetic.flight_log import ORIGIN, compose_srt
from vantage.synthetic.labels import OBJECT_CLASSES, PIXEL_CLASSES
from vantage.synthetic.plan import NUISANCES, Plan
from vantage.synthetic.rendering import Box
from vantage.synthetic.shots import ALTITUDES_M, PITCHES_DEG, Shot, climb, flight
from vantage.synthetic.town import Town
from vantage.synthetic.traffic import USUAL_MIX, Traffic
from vantage.terminal import Progress

# With --tie, for each level of the nuisance: the shares of cars, vans, trucks and buses, and the crowding.
_TIED = (((0.94, 0.02, 0.02, 0.02), 1.8), ((0.03, 0.92, 0.03, 0.02), 0.6), ((0.03, 0.02, 0.5, 0.45), 0.15))


@dataclass(frozen=True)
class _Written:
    split: str
    row: condition_table.Row
    boxes: list[Box]


def render_dataset(output: Path, plan: Plan) -> None:
    """The folder must be new or empty, and gets the dataset only once it is whole."""
    with Outputs(output, "render") as outputs:
        outputs.claim_all(f"{output} is not an empty folder. Render into a new one.")
        root = outputs.draft
        written = _write_frames(root, plan)
        write_text(
            table := root / condition_table.FILE_NAME, condition_table.with_rows(table, [one.row for one in written])
        )
        if plan.kind == "climbs":
            write_classes(root, PIXEL_CLASSES)
        for split in plan.towns_by_split if plan.kind == "flights" else ():
            document = _coco([frame for frame in written if frame.split == split], plan)
            write_text(root / "annotations" / f"instances_{split}.json", json.dumps(document))


def render_video(path: Path, plan: Plan, split: str) -> None:
    """A split's first shot, with its log beside it, in a new folder."""
    _, shot = next(shots(plan, split, 0))
    with Outputs(path.parent, "render") as outputs:
        outputs.claim_all(f"{path.parent} is not an empty folder.")
        with _filming(outputs.draft / path.name, shot, plan) as add_frame:
            for frame in shot.frames():
                add_frame(frame.image)


def shots(plan: Plan, split: str, number: int) -> Iterator[tuple[str, Shot]]:
    """Each shot of one town, with its name. A town depends only on the seed, the split and its number."""
    seed = plan.seed, list(plan.towns_by_split).index(split), number
    town, lights = Town(*seed), list(dict.fromkeys(plan.lights))
    for index in range(plan.shots):
        rng, turn = np.random.default_rng([*seed, index + 1]), number * plan.shots + index
        name = f"{split}{number + 1}-{index + 1:02}"
        if plan.kind == "climbs":
            yield name, climb(town, rng, lights[turn % len(lights)], plan.frames, plan.size, plan.hfov)
            continue
        # Every combination in turn, in an order that keeps a shorter list balanced.
        places = turn % 3, (turn + turn // 3) % 3, (turn % 9 + 2 * (turn % 9 // 3) + turn // 9) % len(lights)
        levels = list(ALTITUDES_M)[places[0]], list(PITCHES_DEG)[places[1]], lights[places[2]]
        streets = _TIED[places[NUISANCES.index(plan.tie)]] if plan.tie and split == "train" else (USUAL_MIX, 1)
        times = [frame / plan.fps for frame in range(plan.frames)]
        yield (
            "-".join([name, *levels]),
            flight(
                town,
                Traffic(town, rng, *streets),
                rng,
                levels,
                times,
                plan.size,
                plan.hfov,
                plan.passes == 2,
                plan.altitude,
            ),
        )


def _write_frames(root: Path, plan: Plan) -> list[_Written]:
    def write_town(split: str, number: int) -> list[_Written]:
        written = []
        for name, shot in shots(plan, split, number):
            for frame in _write_shot(root, plan, split, name, shot):
                if abandoned.is_set():
                    return []
                written.append(frame)
                progress.advance()
        return written

    abandoned = threading.Event()
    towns = [(split, number) for split, count in plan.towns_by_split.items() for number in range(count)]
    with Progress("frame", plan.total_frames) as progress, ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        try:
            return [frame for written in pool.map(write_town, *zip(*towns, strict=True)) for frame in written]
        finally:
            abandoned.set()


def _write_shot(root: Path, plan: Plan, split: str, name: str, shot: Shot) -> Iterator[_Written]:
    (root / "images" / split / name).mkdir(parents=True)
    with ExitStack() as stack:
        if plan.video:
            add_frame = stack.enter_context(_filming(root / "videos" / f"{name}.mp4", shot, plan))
        for index, (frame, values) in enumerate(zip(shot.frames(), shot.conditions, strict=True)):
            stem = f"{split}/{name}/{index + 1:06}"
            Image.fromarray(frame.image).save(root / f"images/{stem}.jpg", quality=92)
            if plan.kind == "climbs":
                write_mask(root / f"masks/{stem}.png", frame.labels, PIXEL_CLASSES)
            if plan.video:
                add_frame(frame.image)
            yield _Written(split, condition_table.Row(f"images/{stem}.jpg", {"group": name, **values}), frame.boxes)


def _filming(path: Path, shot: Shot, plan: Plan) -> AbstractContextManager[Callable[[Pixels], None]]:
    write_text(path.with_suffix(".SRT"), compose_srt(shot, plan.fps, plan.faulty_logs))
    return writing_video(path, plan.fps)


def _coco(frames: list[_Written], plan: Plan) -> dict[str, Any]:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for id_, frame in enumerate(frames, 1):
        name = frame.row.file.removeprefix(f"images/{frame.split}/")
        images.append({"id": id_, "file_name": name, "width": plan.size[0], "height": plan.size[1]})
        for box in frame.boxes:
            entry = {"id": len(annotations) + 1, "image_id": id_, "category_id": box.label + 1, "bbox": box.xywh}
            area = round(box.xywh[2] * box.xywh[3], 2)
            annotations.append(entry | {"area": area, "iscrowd": int(box.ignored), "track_id": box.track_id})
            if plan.video:
                longitude, latitude = earth.to_degrees(ORIGIN, box.place).round(8).tolist()
                annotations[-1] |= {"longitude": longitude, "latitude": latitude, "speed_m_s": round(box.speed, 3)}
    categories = [{"id": id_, "name": name} for id_, name in enumerate(OBJECT_CLASSES, 1)]
    info = {"description": f"Synthetic flights by `vantage render`, seed {plan.seed}"}
    return {"info": info, "images": images, "annotations": annotations, "categories": categories}
