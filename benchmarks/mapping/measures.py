"""How far a flight's objects, and its tracks, are from the truth."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import supervision as sv
from flights import BOX, FPS, FRAME, ID, IGNORED, LABEL, PLACE, SPEED

from vantage.data.dataset import Record, new_record
from vantage.detect.clip_tracks import Settled
from vantage.geometry import earth
from vantage.geometry.camera import Floats
from vantage.scoring.mot import score_tracks
from vantage.scoring.results import detection_rows
from vantage.synthetic.flight_log import ORIGIN

_PERSON = 0
_SEEN_FRAMES = 8  # an object that is asked for in fewer is not counted
_AWAY_FRAMES = 4 * FPS  # a driving vehicle that comes back after this is another one, as on a real road


def of_objects(settled: Settled, truth: Floats) -> Iterator[tuple[str, float]]:
    """Named figures for each object whose boxes are mostly on one true object. Every frame must have been tracked."""
    matches, placed = defaultdict(list), settled.rows
    for frame in np.unique(placed.frames):
        rows, true = np.flatnonzero((placed.frames == frame) & (placed.scores > 0)), truth[truth[:, FRAME] == frame]
        overlaps = sv.box_iou_batch(placed.corners[rows], sv.xywh_to_xyxy(true[:, BOX]))
        for row, own in zip(rows, overlaps, strict=True):
            if own.max(initial=0) >= 0.5:
                matches[placed.ids[row]].append((row, true[own.argmax()]))
    for id_, pairs in matches.items():
        thing, ((true_id, count),) = settled.things[id_ - 1], Counter(true[ID] for _, true in pairs).most_common(1)
        if 2 * count < thing.times_seen:
            continue
        yield "placed", thing.is_placed
        if thing.is_placed:
            rows, true = map(np.array, zip(*(pair for pair in pairs if pair[1][ID] == true_id), strict=True))
            places = earth.to_metres(ORIGIN, placed.measures[rows, 2:4])
            errors = np.linalg.norm(places - true[:, PLACE], axis=1)
            error = float(np.nanmedian(errors)) if np.isfinite(errors).any() else np.inf
            yield from (("error", error), ("inside", error <= thing.error_m), ("radius", thing.error_m))
            if true[0, LABEL] != _PERSON and np.isfinite(thing.speed_m_s):
                speed = true[0, SPEED]
                yield ("speed", abs(thing.speed_m_s / speed - 1)) if speed else ("parked", thing.speed_m_s)


def true_vehicles(truth: Floats) -> tuple[int, int]:
    """How many there are if one that drives counts each time that it passes, and if it counts once."""
    asked, passes, distinct = truth[(truth[:, LABEL] != _PERSON) & (truth[:, IGNORED] == 0)], 0, 0
    for id_ in np.unique(asked[:, ID]):
        own = asked[asked[:, ID] == id_]
        visits = np.split(own, np.flatnonzero(np.diff(own[:, FRAME]) > _AWAY_FRAMES) + 1) if own[0, SPEED] else [own]
        passes, distinct = (
            passes + sum(len(one) >= _SEEN_FRAMES for one in visits),
            distinct + (len(own) >= _SEEN_FRAMES),
        )
    return passes, distinct


def idf1(truths: Mapping[str, Floats], tracked: Mapping[str, Sequence[sv.Detections]], stride: int) -> float:
    """Over all the flights, on every n-th frame."""
    records: list[Record] = []
    with tempfile.TemporaryDirectory() as folder:
        for name, frames in tracked.items():
            rows = []
            for number, found in enumerate(frames, 1):
                true = truths[name][truths[name][:, FRAME] == (number - 1) * stride]
                records.append(record := new_record(Path(name, f"{number}.jpg"), len(records)))
                record["annotations"] = [
                    {"bbox": t[BOX].tolist(), "iscrowd": t[IGNORED], "track_id": int(t[ID])} for t in true
                ]
                rows.append(detection_rows(number, found))
                rows[-1][:, 1] = found.tracker_id
            np.savetxt(Path(folder, name), np.concatenate(rows), "%g", ",")
        return score_tracks(records, {name.casefold(): Path(folder, name) for name in tracked}, [], print)["overall"][
            "IDF1"
        ]
