"""Rendered two-pass flights with their truth, their logs and one detector's boxes. What exists is not made again."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import supervision as sv

from vantage.detect import load_detector
from vantage.geometry import Camera
from vantage.geometry.camera import Floats
from vantage.media.images import Pixels
from vantage.media.video import read_frames, writing_video
from vantage.synthetic.datasets import shots
from vantage.synthetic.flight_log import compose_srt
from vantage.synthetic.plan import Plan
from vantage.telemetry import read_log

FPS = 15
FRAME, ID, LABEL, IGNORED, SPEED = range(5)  # and then, in a row of the truth:
PLACE, BOX = slice(5, 7), slice(7, 11)


@dataclass(frozen=True)
class Flight:
    video: Path

    @property
    def truth(self) -> Floats:
        return np.load(self.video.with_suffix(".npy"))

    def images(self) -> list[Pixels]:
        return [image for _, _, image in read_frames(self.video)]

    def conditions(self, log: str) -> list[dict[str, float]]:
        """`log` is `exact` or `faulty`."""
        path = self.video.with_suffix(".SRT" if log == "faulty" else ".exact.SRT")
        return [sample.conditions(placed=True) for sample in read_log(path, video=self.video).samples]

    def cameras(self, log: str) -> list[Camera]:
        """`log` may also be `no angles`, which is the faulty one without them, or `none`."""
        hidden = {"no angles": ("pitch_deg", "roll_deg", "yaw_deg"), "none": ("altitude_m", "latitude")}.get(log, ())
        logged = self.conditions("exact" if log == "exact" else "faulty")
        return [Camera.of(one | dict.fromkeys(hidden), Plan().size) for one in logged]

    def detections(self, model: Path) -> list[sv.Detections]:
        """With the faulty log."""
        if not (path := self.video.with_suffix(f".{model.name}.pickle")).exists():
            images, conditions = self.images(), self.conditions("faulty")
            detect = load_detector(model).for_clip(images, conditions)
            path.write_bytes(pickle.dumps(list(map(detect, images, conditions, strict=True))))
        return pickle.loads(path.read_bytes())


def flights(folder: Path, seed: int, split: str) -> Iterator[Flight]:
    """Nine, over one town: each altitude with each view."""
    for name, shot in shots(Plan.with_defaults(video=True, passes=2, seed=seed), split, 0):
        video = folder / f"seed{seed}" / f"{name}.mp4"
        if not video.with_suffix(".npy").exists():
            video.parent.mkdir(parents=True, exist_ok=True)
            video.with_suffix(".SRT").write_text(compose_srt(shot, FPS, is_faulty=True))
            video.with_suffix(".exact.SRT").write_text(compose_srt(shot, FPS))
            rows = []
            with writing_video(video, FPS) as add:
                for number, frame in enumerate(shot.frames()):
                    add(frame.image)
                    rows += [[number, b.track_id, b.label, b.ignored, b.speed, *b.place, *b.xywh] for b in frame.boxes]
            np.save(video.with_suffix(".npy"), np.array(rows, float))
        yield Flight(video)
