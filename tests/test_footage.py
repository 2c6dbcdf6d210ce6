"""`ndft predict` on video and large frames, with tracking."""

import csv
import json
import os
import runpy
import shutil
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
from detectron2.structures import Boxes, Instances
from toys import Blobs, make_video, save, scene, terrain, write

from ndft.cli import main
from ndft.tracking import Tracker, to_supervision
from vantage.detect import Pipeline
from vantage.detect.drawing import draw
from vantage.detect.predict import predict
from vantage.errors import InputError
from vantage.footage.arguments import Footage
from vantage.footage.clips import find_clips
from vantage.media.video import describe, read_frames, writing_video

ROOT = Path(__file__).resolve().parents[1]


def blobs(**options):
    return Pipeline(Blobs(), **options)


def found(boxes, labels=None, size=(400, 400)):
    return Instances(
        size,
        pred_boxes=Boxes(torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4)),
        scores=torch.full((len(boxes),), 0.9),
        pred_classes=torch.tensor(labels or [0] * len(boxes), dtype=torch.int64),
    )


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def shaky_flight(frames=24, shake=16):
    """Two white squares, one parked and one driving right, under a camera that jumps by more than their size."""
    ground = np.minimum(terrain(np.random.default_rng(0), 400, 260)[0], 190)
    for index in range(frames):
        image, jump = ground.copy(), shake * (index % 3)
        image[60:72, 100:112] = image[150:162, 130 + 3 * index : 142 + 3 * index] = 255
        yield image[10:250, jump : jump + 320]


def test_a_video_keeps_its_rate_and_its_log_joins_the_results(trained):
    rng = np.random.default_rng(0)
    make_video("DJI_1.MP4", [scene(rng)[0] for _ in range(3)], Fraction(30000, 1001))
    shutil.copy(ROOT / "tests/logs/rel_alt_gimbal_night.SRT", "DJI_1.SRT")
    assert main(["predict", str(trained[1]), "DJI_*.MP4", "--output", "out", "--classes", "BAR"]) == 0
    with av.open("out/DJI_1.mp4") as video:
        stream = video.streams.video[0]
        assert (stream.name, stream.codec_context.pix_fmt, stream.frames) == ("h264", "yuv420p", 3)
        assert stream.average_rate == Fraction(30000, 1001)
    first = {"image_id": "0", "file": "DJI_1.MP4", "frame": "1", "time_s": "0"}
    camera = {"hfov_deg": "", "yaw_deg": "-20.5", "roll_deg": "0"}
    assert rows("out/frames.csv")[0] == first | {"altitude_m": "82.5", "pitch_deg": "-45", "light": "night"} | camera
    entries = json.loads(Path("out/detections.json").read_text())
    assert {entry["category_id"] for entry in entries} == {7} and {entry["frame"] for entry in entries} == {1, 2, 3}
    assert entries[0]["altitude_m"] == 82.5


def test_a_written_video_keeps_its_colours():
    image = np.full((721, 1281, 3), (200, 40, 90), np.uint8)
    ((_, _, back),) = read_frames(make_video("a.mp4", [image]))
    assert abs(back[300, 300].astype(int) - image[0, 0]).max() <= 3


def test_a_damaged_video_is_named_its_start_and_the_other_files_are_kept(caplog):
    whole = make_video("in/cut.mp4", shaky_flight(60)).read_bytes()
    Path("in/cut.mp4").write_bytes(whole[: len(whole) // 2])
    Path("in/junk.mov").write_bytes(b"junk")
    make_video("in/sound.mp4", shaky_flight(3))
    run = predict(blobs(), Footage(["in"], Path("out"))).run
    assert [path.name for path in run.skipped] == ["cut.mp4", "junk.mov"]
    assert 5 < len(list(read_frames(Path("out/cut.mp4")))) < 60 and Path("out/sound.mp4").exists()


def test_inputs_of_one_name_never_share_an_output():
    for name in ("a.mp4", "a.mov", "A.MP4", "b.jpg", "b.png", "c.png"):
        Path(name).touch()
    sources = [source for clip in find_clips(["."]) for source in clip.sources]
    for names in ([source.drawing for source in sources], [source.stem for source in sources]):
        assert len({name.casefold() for name in names}) == 6
    assert [source.drawing for source in sources if not source.is_video] == ["b.jpg", "b.png", "c.png"]


def test_a_video_or_a_log_is_never_overwritten(trained):
    before = make_video("clips/frames.mp4", shaky_flight(2)).read_bytes()
    Path("clips/frames.csv").write_text("my log")
    for more in ([], ["--no-draw"]):
        assert main(["predict", str(trained[1]), "clips/frames.mp4", "--output", "clips", *more]) == 2
    assert Path("clips/frames.mp4").read_bytes() == before and Path("clips/frames.csv").read_text() == "my log"


def test_an_interrupted_job_leaves_files_that_open():
    class Impatient(Blobs):
        def detect(self, image):
            if len(self.batches) == 6:
                raise KeyboardInterrupt
            return super().detect(image)

    with pytest.raises(KeyboardInterrupt):
        predict(
            Pipeline(Impatient(), scale=1),
            Footage([make_video("a.mp4", shaky_flight())], Path("out")),
            tracker="botsort",
        )
    assert len(list(read_frames(Path("out/a.mp4")))) == len(rows("out/frames.csv")) == 5
    assert len(json.loads(Path("out/detections.json").read_text())) == len(rows("out/tracks.csv")) == 10


def test_the_default_tracker_holds_ids_under_a_shaking_camera_where_sort_loses_them():
    video = make_video("flight.mp4", shaky_flight())
    assert predict(blobs(), Footage([video], Path("out")), tracker="botsort").objects == {"=blob": 2}
    table = rows("out/tracks.csv")
    assert len(table) == 48 and {(row["id"], row["top"]) for row in table} == {("1", "50"), ("2", "140")}
    assert table[2] | {"class": "'=blob", "frame": "2", "time_s": "0.1", "clip": "flight"} == table[2]
    assert Path("out/mot/flight.txt").read_text().startswith("1,1,100.0,50.0,12.0,12.0,0.9,-1,-1,-1\n")
    assert json.loads(Path("out/counts.json").read_text())["total"] == {"=blob": 2}
    assert predict(blobs(), Footage([video], Path("sort"), drawn=False), tracker="sort").objects != {"=blob": 2}


def test_a_folder_is_tracked_in_the_order_of_its_numbers():
    for index, image in enumerate(shaky_flight(12), 1):
        save(Path(f"M1/{index}.png"), image)
    assert predict(blobs(), Footage(["M1"], Path("out"), drawn=False), tracker="botsort").objects.total() == 2
    assert np.loadtxt("out/mot/M1.txt", delimiter=",")[-1, :3].tolist() == [12, 2, 130 + 33 - 32]


def test_a_track_has_one_class_however_the_detections_flicker():
    tracker, image = Tracker(), next(shaky_flight())
    for label in (1, 0, 0, 1, 0):
        tracked = tracker(found([[10, 10, 40, 40]], [label]), image)
    assert tracked.track_ids.tolist() == [1] and tracker.counts() == {0: 1}
    assert len(tracker(found([]), image)) == 0


def test_the_example_counts_line_crossings_with_supervision():
    video = make_video("hover.mp4", shaky_flight(36, shake=0))
    predict(blobs(), Footage([video], Path("out"), drawn=False), tracker="botsort")
    count = runpy.run_path(ROOT / "examples/count_crossings.py")["count_crossings"]
    assert count(Path("out/tracks.csv"), (200, 240), (200, 0)) == {"hover": {"'=blob": (0, 1)}}


def test_hundreds_of_labels_never_cover_each_other():
    boxes = found([[x, y, x + 6, y + 6] for x in range(0, 390, 13) for y in range(40, 390, 30)])
    boxes.track_ids = torch.arange(1, len(boxes) + 1) * 12  # all of one colour
    drawn = draw(np.zeros((400, 400, 3), np.uint8), to_supervision(boxes), ["a"])
    widths = cv2.connectedComponentsWithStats((drawn[25:, :, 0] > 250).astype(np.uint8))[2][1:, 2]
    assert (widths > 15).sum() > 60 and widths.max() < 40


def test_only_unchanged_outputs_of_an_earlier_job_are_replaced():
    for name in ("day1/a.png", "day2/a.png"):
        save(Path(name), next(shaky_flight()))
    predict(blobs(), Footage(["day1"], Path("day1"), drawn=False))
    write(Path("run/detections.json"), "[1]")
    for _ in range(2):
        predict(blobs(), Footage(["day2"], Path("out")))
    save(Path("out/a.png"), next(shaky_flight()))  # someone has drawn on it
    for output, victim in (("day1", "day1/a.png"), ("run", "run/detections.json"), ("out", "out/a.png")):
        before = Path(victim).read_bytes()
        with pytest.raises(InputError, match="not an earlier job's output"):
            predict(blobs(), Footage(["day2"], Path(output)))
        assert Path(victim).read_bytes() == before


def test_a_rerun_leaves_no_tracks_of_the_one_before():
    footage = Footage([make_video("a.mp4", shaky_flight(3)), write(Path("a.SRT"), "")], Path("out"))
    predict(blobs(), footage, tracker="sort")
    predict(blobs(), footage)
    assert {path.name for path in Path("out").rglob("[!.]*.*")} == {"a.mp4", "detections.json", "frames.csv"}


def test_a_name_that_is_not_utf8_and_pixels_that_are_not_square_survive():
    save(Path(os.fsdecode(b"in/caf\xe9.png")), next(shaky_flight()))
    with writing_video(Path("in/wide.mp4"), 10, Fraction(4, 3)) as add:
        add(next(shaky_flight()).copy())
    assert predict(blobs(), Footage(["in"], Path("out"))).run.frames == 2
    assert describe(Path("out/wide.mp4")).pixel_aspect == Fraction(4, 3)
