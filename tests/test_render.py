"""The rendered town, and the datasets that `vantage render` writes."""

import itertools

import cv2
import numpy as np
import pytest
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier

from vantage.cli import main
from vantage.data.folder import open_dataset
from vantage.geometry import Camera
from vantage.media.images import read_image
from vantage.media.video import sample_frames
from vantage.synthetic import datasets
from vantage.synthetic.actors import MODELS_PER_CLASS
from vantage.synthetic.labels import OBJECT_CLASSES, Label
from vantage.synthetic.lighting import Light
from vantage.synthetic.plan import Plan
from vantage.synthetic.rendering import render_frame
from vantage.synthetic.shots import climb
from vantage.synthetic.town import Town
from vantage.synthetic.traffic import Actors, Traffic
from vantage.synthetic.visibility import look, sunlit
from vantage.telemetry import read_log


@pytest.fixture(scope="module")
def town():
    return Town(5)


def render(folder, text):
    return main(["render", str(folder), "--towns", "1", "--size", "96x64", *text.split()])


def frame_of(town, actors, camera, light="day"):
    rng = np.random.default_rng(0)
    return render_frame(town, actors, camera, Light.random(light, rng), rng)


def lone(kind, *places):
    models = np.full(len(places), OBJECT_CLASSES.index(kind) * MODELS_PER_CLASS)
    zeros = np.zeros(len(places))
    return Actors(np.arange(len(places)), models, np.array(places, float), zeros, models > 0, zeros)


def above_a_crossing(town, height=20):
    return Camera((200, 120), 53.13, height, -90, 0, 0, *town.roads[:, 2])  # focal 200


@pytest.mark.parametrize(("pitch", "roll", "yaw", "hfov"), [(-90, 0, 0, 50), (-40, 0, 95, 30), (-15, 20, -70, 85)])
def test_the_cameras_depth_and_ground_are_those_that_the_rays_hit(town, pitch, roll, yaw, hfov):
    camera = Camera((160, 120), hfov, 25, pitch, roll, yaw, *town.roads[:, 2])
    sight = look(town, lone("car", (0, 0, -50)), camera)
    on_ground = np.flatnonzero(abs(sight.points[2]) < 0.05)
    pixels = np.column_stack([on_ground % 160, on_ground // 160]) + 0.5
    assert len(on_ground) > 300
    assert camera.depth(pixels) == pytest.approx(sight.hits.depth[on_ground], rel=0.005)
    assert camera.to_ground(pixels) == pytest.approx(sight.points[:2, on_ground].T, rel=0.005, abs=0.2)
    sky = np.flatnonzero(sight.hits.labels == Label.SKY)
    assert (camera.descent(np.column_stack([sky % 160, sky // 160]) + 0.5) < 0.02).all()


def test_a_box_fits_its_objects_pixels_and_shrinks_with_height(town):
    bus = lone("bus", (town.roads[0, 2], town.roads[1, 2], 0))
    widths = []
    for height in (20, 40):
        frame = frame_of(town, bus, above_a_crossing(town, height))
        (box,) = frame.boxes
        assert (OBJECT_CLASSES[box.label], box.ignored) == ("bus", False)
        assert cv2.boundingRect((frame.labels == Label.VEHICLE).astype(np.uint8)) == pytest.approx(box.xywh, abs=1.01)
        assert frame.depth[60, 100] == pytest.approx(height - 3, abs=0.01)
        widths.append(box.xywh[2])
    assert widths[0] / widths[1] == pytest.approx(37.5 / 17.5, rel=0.04)


def test_hidden_objects_have_no_box_and_half_hidden_ones_are_ignored(town):
    x, y = town.roads[:, 2]
    stacked = lone("car", (x, y, 5), (x, y, 0), (x, y + 1, 0))
    boxes = frame_of(town, stacked, above_a_crossing(town)).boxes
    assert [(box.track_id, box.ignored) for box in boxes] == [(1, False), (3, True)]


def test_a_vehicle_casts_its_shadow_away_from_the_sun(town):
    view = look(town, lone("car", (*town.roads[:, 2], 0)), above_a_crossing(town))
    lit = sunlit(town, view, np.float32([0, 0.5, 0.866]))
    assert lit[60 + 12, 100] == 0  # 1.2 m to the south
    assert lit[60 - 14, 100] == lit[60, 100] == 1


def test_skipping_rays_changes_hardly_a_pixel(town):
    camera = Camera((240, 160), 70, 12, -25, 0, 21.2, town.roads[0, 2], 0)
    view = look(town, lone("car", (0, 0, -50)), camera)
    every = town.mesh.cast(np.broadcast_to(np.float32(camera.position)[:, None], view.rays.shape), view.rays)
    assert (town.mesh.labels[every] != view.hits.labels).mean() < 0.002


def test_night_is_dark_with_lamps_and_fog_is_flat_while_the_labels_stay(town):
    actors = Traffic(town, np.random.default_rng(0)).at(0)
    camera = Camera((240, 160), 50, 30, -35, 0, 0, town.roads[0, 2], 0)
    day, night, fog = (frame_of(town, actors, camera, light) for light in ("day", "night", "fog"))
    assert night.image.mean() < day.image.mean() / 2
    assert night.image.max() > 230
    assert fog.image.std() < 0.7 * day.image.std()
    assert np.array_equal(day.labels, night.labels)


def test_traffic_moves_smoothly_forwards_and_vehicles_never_collide(town):
    traffic = Traffic(town, np.random.default_rng(1))
    for time in np.arange(0, 30, 1.7):
        now, soon = traffic.at(time), traffic.at(time + 0.01)
        velocity = (soon.positions - now.positions)[now.driving, :2] / 0.01
        ahead = now.rotations()[now.driving, 0, :2]
        assert (velocity * ahead).sum(axis=1).min() > 3.9
        assert np.linalg.norm(velocity, axis=1).max() < 9.1
        spots = now.positions[now.driving]
        assert np.sort(np.linalg.norm(spots[:, None] - spots, axis=2), axis=1)[:, 1].min() > 4.4


def test_colour_alone_does_not_give_the_class(town):
    def pixels(town):
        rng = np.random.default_rng(0)
        frames = [frame for _ in range(8) for frame in climb(town, rng, "day", 3, (96, 64)).frames()]
        colours = np.concatenate([frame.image.reshape(-1, 3) for frame in frames])
        labels = np.concatenate([frame.labels.ravel() for frame in frames])
        chosen = np.concatenate([rng.choice(np.flatnonzero(labels == label), 300) for label in range(1, 10)])
        return colours[chosen], labels[chosen]

    assert KNeighborsClassifier(25).fit(*pixels(town)).score(*pixels(Town(6))) < 0.4  # nine classes, equally often


def test_flights_are_a_dataset_with_every_combination_and_other_towns_for_testing(tmp_path, capsys):
    assert render(tmp_path / "a", "--frames 1") == 0
    assert "81 synthetic frames" in capsys.readouterr().out
    dataset = open_dataset(tmp_path / "a")
    assert list(dataset.classes) == list(OBJECT_CLASSES)
    for split in ("train", "val", "test"):
        records = dataset.records(split)
        altitude, view, _ = dataset.fitted_nuisances({}, split)
        cells = {(altitude.label(c), view.label(c), c["light"]) for c in (record["conditions"] for record in records)}
        assert cells == set(itertools.product(range(3), range(3), ("day", "night", "fog")))
        assert len({record["group"] for record in records}) == 27
        assert all(box["track_id"] > 0 for record in records for box in record["annotations"])
    plans = [next(datasets.shots(Plan(), split, 0))[1].town.roads for split in ("train", "test")]
    assert not np.allclose(*plans)


@pytest.mark.slow
def test_the_seed_decides_every_byte(tmp_path):
    def files(name, seed):
        assert render(tmp_path / name, f"--shots 2 --frames 1 --seed {seed}") == 0
        return [path.read_bytes() for path in sorted((tmp_path / name).rglob("*.*"))]

    assert files("a", 1) == files("b", 1) != files("c", 2)


def test_a_tie_links_light_to_the_traffic_in_training_only():
    def share_of_cars(split):
        shares = {}
        for _, shot in datasets.shots(Plan(shots=3, tie="light"), split, 0):
            actors = shot.traffic.at(0)
            shares[shot.light.name] = np.mean(actors.models[actors.driving] // MODELS_PER_CLASS == 1)
        return shares

    train, test = share_of_cars("train"), share_of_cars("test")
    assert train["day"] > 0.85 and train["night"] < 0.15
    assert abs(test["day"] - test["night"]) < 0.2


def test_a_video_shows_the_frames_and_its_log_gives_their_conditions(tmp_path):
    assert render(tmp_path / "a", "--video --shots 2 --frames 6 --size 240x160") == 0
    records = open_dataset(tmp_path / "a").records("val")[6:]
    video = tmp_path / "a/videos" / f"{records[0]['group']}.mp4"
    for sample, record in zip(read_log(video).samples, records, strict=True):
        assert {key: sample.conditions()[key] for key in record["conditions"]} == pytest.approx(
            record["conditions"], abs=0.02
        )
    assert records[0]["conditions"]["light"] == "night"
    frames = list(sample_frames(video, 0))
    assert [time for _, time, _ in frames] == pytest.approx(np.arange(6) / 15, abs=1e-3)
    assert abs(np.asarray(frames[3][2]).astype(int) - read_image(records[3]["file_name"])).mean() < 5
    first, second = ({box["track_id"]: box["bbox"] for box in record["annotations"]} for record in records[:2])
    assert max(abs(np.subtract(first[id_], second[id_])).max() for id_ in first.keys() & second.keys()) < 15


def test_a_climb_has_a_mask_for_each_of_twenty_poses(tmp_path):
    assert render(tmp_path / "a", "--kind climbs --shots 1") == 0
    rows = [line.split(",") for line in (tmp_path / "a/conditions.csv").read_text().splitlines()]
    assert rows[0] == ["file", "group", "pose", "altitude_m", "pitch_deg", "light", "hfov_deg"]
    assert (rows[1][2:5], rows[20][2:5]) == (["0", "2", "0"], ["19", "30", "-85"])
    street, *_, top = masks = [np.asarray(Image.open(path)) for path in sorted(tmp_path.glob("a/masks/train/*/*"))]
    assert len(masks) == 20
    assert street[-1, 48] == Label.ROAD and Label.SKY in street and Label.SKY not in top


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--seed -1", "--seed must be at least 0"),
        ("--frames 0", "--frames must be at least 1"),
        ("--size 9000x100", "from 32 to 4096"),
        ("--shots 1000000", "1,000,000 frames"),
        ("--kind climbs --tie view", "--tie needs flights"),
        ("--light day --tie light", "in which that nuisance varies"),
    ],
)
def test_a_bad_plan_is_refused(tmp_path, capsys, text, message):
    assert render(tmp_path / "a", text) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "a").exists()


def test_nothing_is_overwritten_and_a_failure_leaves_no_half_dataset(tmp_path, monkeypatch, capsys):
    (tmp_path / "mine.txt").write_text("mine")
    assert render(tmp_path, "") == 2
    assert "not an empty folder" in capsys.readouterr().err

    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(datasets, "write_text", full_disk)
    assert render(tmp_path / "a", "--shots 1 --frames 1") == 2
    assert not (tmp_path / "a").exists()
