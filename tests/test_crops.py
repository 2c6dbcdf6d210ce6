"""The one-stage detector's batches: pixels, boxes and what it is told must stay true to each other."""

import math

import numpy as np
import pytest
import torch
from toys import add_box, options, save

from ndft.crops.feed import CropFeed
from ndft.modeling.augment import Augment
from ndft.project import NDFT
from vantage.data.dataset import new_record
from vantage.data.nuisances import WEATHER, Nuisance
from vantage.engine.frame_store import DeviceFrames
from vantage.models.jobs import Job

PLAIN = "INPUT.AUGMENT.LIGHT 0 INPUT.AUGMENT.BLUR 0 INPUT.AUGMENT.STRETCH 1 INPUT.AUGMENT.TURNS False"
USUAL = "INPUT.RANGING.ALTITUDE_M 50 INPUT.RANGING.PITCH_DEG -90 INPUT.RANGING.SPAN [0.5,2]"


def painted(path, *boxes, size=(400, 300), **conditions):
    """A black frame whose boxes are white."""
    pixels, record = np.zeros((size[1], size[0], 3), np.uint8), new_record(path, 0, **conditions)
    for x, y, w, h in boxes:
        pixels[y : y + h, x : x + w] = 255
        add_box(record, [x, y, w, h], 0)
    save(path, pixels)
    return record


def feed(records, text="", nuisances=(), count=60):
    common = f"MODEL.DEVICE cpu INPUT.SCALE 1 INPUT.OBJECT_CROP.SIZE 96 INPUT.OBJECT_CROP.ANYWHERE 0 {PLAIN} {USUAL}"
    cfg = NDFT().load_config(Job("fast", opts=options(f"{common} SOLVER.IMS_PER_BATCH {count} {text}")))
    return CropFeed(cfg, records, nuisances)


def drawn(*arguments, **more):
    """A batch and its crops."""
    (batch,) = feed(*arguments, **more)(1, range(1))
    crops, is_inside = Augment(96, blurs=True, relights=True)(batch)
    return batch, crops * is_inside


def sides(batch):
    return batch.boxes[:, 0, 2:] - batch.boxes[:, 0, :2]


@pytest.mark.parametrize(
    "text",
    [
        "INPUT.AUGMENT.STRETCH 1.5 INPUT.AUGMENT.TURNS True INPUT.RANDOM_FLIP vertical",
        "INPUT.SCALE 0.4 INPUT.OBJECT_CROP.ZOOM 3 INPUT.RANGING.JITTER 2",
        "INPUT.SCALE 1.7 INPUT.AUGMENT.BLUR 1",
    ],
)
@pytest.mark.parametrize("box", [(330, 40, 41, 24), (0, 276, 30, 24)], ids=["inside", "in a corner"])
def test_boxes_follow_the_pixels(tmp_path, text, box):
    batch, crops = drawn([painted(tmp_path / "a.png", box, altitude_m=50, pitch_deg=-90)], text)
    for crop, boxes in zip(crops, batch.boxes, strict=True):
        rows, columns = np.nonzero(crop[0].numpy() > 110)
        white = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert boxes.tolist() == [pytest.approx(white, abs=1.5)]
    assert len(batch.boxes[:, 0, 0].round().unique()) > 3


@pytest.mark.parametrize(("pitch", "turns"), [(-90, True), (-50, False), (None, False)])
def test_only_a_view_straight_down_is_turned(tmp_path, pitch, turns):
    record = painted(tmp_path / "a.png", (100, 100, 40, 10), pitch_deg=pitch)
    width, height = sides(drawn([record], "INPUT.AUGMENT.TURNS True")[0]).T
    assert (width > height).any() and bool((width < height).any()) == turns


@pytest.mark.parametrize(("altitude", "usual_side"), [(50, 20), (100, 10), (200, 10), (12.5, 40)])
def test_the_told_scale_follows_each_crops_zoom_and_only_the_distance_out_of_range_is_resized(
    tmp_path, altitude, usual_side
):
    side = round(20 * 50 / altitude)  # 20 pixels from the usual height
    record = painted(tmp_path / "a.png", (150, 100, side, side), altitude_m=altitude, pitch_deg=-90)
    batch, _ = drawn([record], "INPUT.RANGING.NOISE 1 INPUT.RANGING.JITTER 1.6", count=200)
    is_told, shown = batch.told[:, 0, 0] == 1, sides(batch)[:, 0]
    assert 15 < (~is_told).sum() < 45 and not batch.told[~is_told].any()
    assert batch.told[is_told, :, 1].exp() == pytest.approx((shown[is_told, None] / 20).expand(-1, 6), rel=1e-3)
    assert batch.scales[is_told, 1].exp() == pytest.approx(shown[is_told] / 20, rel=1e-3)
    assert shown[is_told].log().mean().exp() == pytest.approx(usual_side, rel=0.08)


def test_with_a_lens_each_row_is_told_its_own_scale(tmp_path):
    record = painted(tmp_path / "a.png", (190, 140, 20, 20), altitude_m=35, pitch_deg=-45, hfov_deg=90)
    fixed = "INPUT.RANGING.NOISE 1 INPUT.RANGING.JITTER 1 INPUT.RANGING.DROPOUT 0 INPUT.RANDOM_FLIP none"
    batch, _ = drawn([record], fixed)
    rows = 140 - batch.boxes[:, 0, 1:2] + torch.arange(8, 96, 16)  # in the frame
    depths = 35 / (math.sqrt(0.5) * (1 + (rows - 150) / 200))
    assert batch.told[..., 1].exp() == pytest.approx(50 / depths, rel=0.01)


def test_an_object_larger_than_the_crop_is_shrunk_to_fit(tmp_path):
    batch, crops = drawn([painted(tmp_path / "a.png", (50, 50, 300, 200))])
    assert (batch.labels == 0).all() and sides(batch) == pytest.approx(torch.tensor([96.0, 64]).expand(60, 2), abs=0.1)
    assert crops.mean() == pytest.approx(255 * 2 / 3, rel=0.03)


def test_no_box_of_a_crowd_is_lost_and_slivers_are_ignored(tmp_path):
    crowd = [(5 * column, 5 * row, 4, 4) for column in range(80) for row in range(60)]
    batch, crops = drawn([painted(tmp_path / "a.png", *crowd)], count=8)
    areas = (batch.boxes[..., 2:] - batch.boxes[..., :2]).prod(dim=2)
    assert areas.sum(dim=1) == pytest.approx(crops[:, 0].sum(dim=(1, 2)) / 255, rel=0.03)
    assert (batch.labels[areas > 0] < 0).any() and areas[batch.labels == 0].min() >= 0.4 * (4 / 1.6) ** 2


def test_labels_of_nuisances_move_with_the_zoom_and_go_with_the_light(tmp_path):
    record = painted(tmp_path / "a.png", (200, 150, 40, 40), altitude_m=50.0, light="day")
    altitude = Nuisance("altitude", "altitude_m", ("low", "high"), (50,))
    batch, _ = drawn([record], "INPUT.AUGMENT.LIGHT 1", [altitude, WEATHER])
    assert batch.nuisances[:, 0].tolist() == (sides(batch)[:, 0] < 40).long().tolist()
    grey = batch._replace(windows=torch.full_like(batch.windows, 128))
    change = (Augment(96, False, True)(grey)[0].mean(dim=(1, 2, 3)) - 128).abs()
    assert change[batch.nuisances[:, 1] == 0].max() < 41 and change[batch.nuisances[:, 1] == -1].min() > 36


def test_batches_are_the_same_from_memory_from_files_from_threads_and_from_any_step_on(tmp_path):
    records = [painted(tmp_path / f"{left}.png", (left, 20, 30, 30), altitude_m=20) for left in (0, 99, 300)]
    first, *others = (
        list(feed(records, text, count=400)(1, range(start, 4)))[-1]
        for text, start in (("", 0), ("DATALOADER.CACHE_GB 0", 3), ("DATALOADER.NUM_WORKERS 2", 1))
    )
    assert all(torch.equal(*pair) for other in others for pair in zip(first, other, strict=True))


def test_frames_on_the_device_give_the_same_crops(tmp_path):
    rng, records = np.random.default_rng(0), []
    for index, size in enumerate([(400, 300), (61, 333), (900, 50)]):
        records.append(painted(tmp_path / f"{index}.png", (0, 0, 40, 40), size=size, altitude_m=10 + 20 * index))
        save(tmp_path / f"{index}.png", rng.integers(256, size=(size[1], size[0], 3), dtype=np.uint8))
    source = feed(records, "INPUT.OBJECT_CROP.ANYWHERE 0.6 INPUT.OBJECT_CROP.ZOOM 4 INPUT.RANGING.DROPOUT 0.5")
    (host,) = source(1, range(1))
    (held,) = source._on_device(DeviceFrames(source._plan.store, torch.device("cpu"), 2), 1, range(1))
    ours, theirs = (torch.mul(*Augment(96, False, False)(batch)) for batch in (host, held))
    assert ours.any() and torch.allclose(ours, theirs, atol=0.05)


def test_memory_stays_within_its_budget(tmp_path):
    records = [painted(tmp_path / f"{index}.png", (9, 9, 30, 30)) for index in range(12)]
    source = feed(records, "DATALOADER.CACHE_GB 0.001")
    next(source(1, range(1)))
    assert 500_000 < sum(image.nbytes for image in source._plan.store._kept.values()) <= 1_000_000
