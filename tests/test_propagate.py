"""`viewseg propagate`."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from toys import TERRAIN, make_video, save, terrain, write

from viewseg.cli import main
from viewseg.labels.flow import pick_keyframes

MAP, TRUTH = terrain(np.random.default_rng(3), 260, 96)


def window(array, shift):
    method = cv2.INTER_LINEAR if array.ndim == 3 else cv2.INTER_NEAREST
    return cv2.warpAffine(array, np.float32([[1, 0, -shift], [0, 1, 0]]), (128, 96), flags=method)


def pan(shifts, labelled):
    for index, shift in enumerate(shifts):
        save(Path(f"frames/f{index}.png"), window(MAP, shift))
    for index in labelled:
        save(Path(f"labels/f{index}.png"), window(TRUTH, shifts[index]))


def propagate(*more, frames="frames"):
    return main(["propagate", frames, "--labels", "labels", "--output", "out", *more])


def result(name):
    return np.asarray(Image.open(f"out/{name}.png"))


def accuracy(mask, shift):
    return (mask == window(TRUTH, shift))[mask != 255].mean()


@pytest.mark.parametrize("flow", ["dis", "farneback"])
def test_labels_move_with_the_picture_both_ways_and_what_comes_into_view_is_unknown(flow):
    pan(range(0, 66, 6), [5])  # f10 must come after f9
    assert propagate("--flow", flow) == 0
    assert np.array_equal(result("f5"), window(TRUTH, 30))
    first, last = result("f0"), result("f10")
    assert accuracy(first, 0) > 0.99 and accuracy(last, 60) > 0.99
    assert (first[:, :29] == 255).all() and (first[:, 34:] != 255).mean() > 0.85
    assert (last[:, -29:] == 255).all() and (last[:, :-34] != 255).mean() > 0.85


def test_two_labelled_frames_fill_each_others_gaps():
    pan(range(0, 66, 6), [0, 10])
    assert propagate() == 0
    assert (result("f5") != 255).mean() > 0.9 and accuracy(result("f5"), 30) > 0.99


def test_labels_that_disagree_at_equal_distance_become_unknown():
    pan([0] * 7, [])
    for index in (0, 6):
        save(Path(f"labels/f{index}.png"), np.full((96, 128), index, np.uint8))
    assert propagate() == 0
    assert [result(f"f{index}")[48, 64] for index in range(7)] == [0, 0, 0, 255, 6, 6, 6]


def test_a_thing_that_appears_gets_no_label_and_a_cut_ends_the_chain():
    pan([0, 3, 6], [0])
    covered = window(MAP, 3)
    covered[30:60, 40:80] = 250
    save(Path("frames/f1.png"), covered)
    save(Path("frames/f2.png"), np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8))
    assert propagate() == 0
    assert (result("f1")[33:57, 43:77] == 255).all() and (result("f1") != 255).mean() > 0.6
    assert (result("f2") == 255).mean() > 0.95


@pytest.mark.slow
def test_a_climb_of_900_frames_goes_through_a_few_keyframes_without_drifting(capsys):
    shifts = np.linspace(0, 90, 900)
    make_video("climb.mp4", (window(MAP, shift) for shift in shifts), 30)
    save(Path("labels/climb_000000.png"), window(TRUTH, 0))
    assert propagate(frames="climb.mp4") == 0
    assert len(list(Path("out").glob("*.png"))) == 900
    assert 8 <= int(capsys.readouterr().out.split(" keyframes")[0].split()[-1]) <= 40
    last = result("climb_000899")
    assert accuracy(last, 90) > 0.97 and (last[:, :32] != 255).mean() > 0.6


def test_a_still_camera_needs_no_further_keyframe():
    assert pick_keyframes([window(MAP, 0)] * 5 + [window(MAP, 9)]) == [True, False, False, False, False, True]


def test_colour_labels_come_out_as_indices_with_their_names():
    pan([0, 2], [])
    save(Path("labels/F0.PNG"), np.uint8(np.eye(3) * 255)[window(TRUTH, 0)])
    write(Path("labels/classes.txt"), "field 255 0 0\nwater 0 255 0\nrock 0 0 255")
    assert propagate() == propagate() == 0
    assert accuracy(result("f1"), 2) > 0.99
    assert Path("out/classes.txt").read_text().split()[1::2] == list(TERRAIN)


def test_a_model_can_label_the_first_frame(segmenter_run):
    pan([0, 4], [])
    assert main(["propagate", "frames", "--model", str(segmenter_run[1]), "--output", "out"]) == 0
    assert accuracy(result("f1"), 4) > 0.9


def test_bad_input_is_named_and_nothing_is_overwritten(capsys):
    pan([0, 2], [0])
    before = Path("labels/f0.png").read_bytes()
    save(Path("mine/f1.png"), MAP)
    for output in ("labels", "frames", "mine"):
        assert main(["propagate", "frames", "--labels", "labels", "--output", output]) == 2
    assert Path("labels/f0.png").read_bytes() == before
    save(Path("labels/f0.png"), np.zeros((50, 50), np.uint8))
    assert propagate() == 2
    assert "not the shape of its image" in capsys.readouterr().err
    Path("labels/f0.png").rename("labels/other.png")
    assert propagate() == 2
    assert "No mask is named after a frame" in capsys.readouterr().err
    assert not Path("out").exists()
