"""What every command that writes promises: it replaces only its own files, and only with whole ones."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from processes import STATUS, finish, start
from toys import make_climbs, make_coco, make_video, save, scene, terrain, write

from ndft.cli import main as ndft
from vantage.cli import main as vantage
from vantage.data.condition_table import read_conditions
from vantage.errors import InputError
from vantage.ledger import LEDGER
from vantage.outputs import Outputs
from viewseg.cli import main as viewseg


def contents(folder):
    files = (path for path in sorted(Path(folder).rglob("*")) if path.is_file())
    return {name: path.read_bytes() for path in files if "/." not in f"/{(name := str(path.relative_to(folder)))}"}


def publish(folder, job="job", outdated=(), **files):
    with Outputs(Path(folder), job, files, outdated=outdated) as outputs:
        for name, text in files.items():
            write(outputs.draft / name, text)


def clip(path="clip.mp4", frames=12):
    rng = np.random.default_rng(0)
    return make_video(path, [scene(rng)[0] for _ in range(frames)])


def test_a_job_replaces_its_own_unchanged_files_even_in_a_copy_of_the_folder():
    publish("out", a="1", b="1", c="1")
    shutil.copytree("out", "copy", copy_function=shutil.copy)
    publish("copy", a="2", outdated=["b"])
    assert contents("copy") == {"a": b"2", "c": b"1"}
    write(Path("copy/a"), "3")
    for job, files in (("job", {"a": "4"}), ("another kind", {"c": "4"})):
        with pytest.raises(InputError, match="not an earlier job's output"):
            publish("copy", job, **files)
    publish("copy", d="5", outdated=["*"])
    assert contents("copy") == {"a": b"3", "d": b"5"}


def test_a_file_that_appears_during_the_job_costs_neither_it_nor_the_results():
    with pytest.raises(InputError, match="unfinished"), Outputs(Path("out"), "job", ["a"]) as outputs:
        write(outputs.draft / "a", "ours")
        write(Path("out/a"), "theirs")
    assert contents("out") == {"a": b"theirs", "unfinished/a": b"ours"}


def test_a_job_that_dies_while_its_files_move_in_runs_again(monkeypatch):
    publish("out", a="1", b="1")
    replace = Path.replace
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", lambda old, new: exit() if new.name == "b" else replace(old, new))
        publish("out", a="2", b="2", c="2")
    assert contents("out") == {"a": b"2", "b": b"1"}
    publish("out", a="3", b="3", c="3")
    assert set(contents("out").values()) == {b"3"}


def test_a_ledger_cannot_make_a_job_remove_a_file_elsewhere():
    victim = write(Path("victim"), "mine")
    write(Path("out", LEDGER), {"files": {"job": {"../victim": ["*"], str(victim.absolute()): ["*"]}}, "cut_off": []})
    publish("out", a="1", outdated=["*"])
    assert victim.read_text() == "mine"


def test_the_outputs_of_release_0_3_0_are_still_known(trained):
    data, run = trained
    for name in ("detections.json", "frames.csv"):
        write(Path("found", name), "earlier")
    write(Path("found", LEDGER), ["detections.json", "frames.csv"])
    assert ndft(["predict", str(run), str(data / "val"), "--output", "found"]) == 0
    shutil.copy(Path(__file__).parent / "checkpoints/format-1.onnx", "old.onnx")
    assert ndft(["export", str(run), "--output", "old.onnx"]) == 0
    shutil.copy("old.onnx", "copy.onnx")
    assert ndft(["export", str(run), "--output", "copy.onnx"]) == 2


@pytest.mark.parametrize(
    ("mine", "command"),
    [
        ("mine.onnx", "ndft export {run} --output mine.onnx"),
        ("mine.onnx", "viewseg export {segmenter} --output mine.onnx"),
        ("mine/results.json", "ndft eval {run} OUTPUT_DIR mine"),
        ("mine/report.html", "viewseg eval {segmenter} OUTPUT_DIR mine"),
        ("mine/inference/detections.json", "ndft eval {run} OUTPUT_DIR mine"),
        ("mine.html", "ndft compare a={run} b=b.json --output mine.html"),
        ("data/splits/train.txt", "vantage split data --overwrite --test 0"),
        ("mine/masks/street.png", "viewseg predict {segmenter} data/val --output mine"),
        ("mine/notes.txt", "vantage render mine --towns 1 --shots 1 --frames 1"),
    ],
)
def test_no_command_replaces_a_file_that_it_did_not_write(trained, segmenter_run, capsys, mine, command):
    make_coco(Path("data"))
    shutil.copy(trained[1] / "inference/detections.json", "b.json")
    write(Path(mine), "mine")
    before = contents(".")
    program, *arguments = command.format(run=trained[1], segmenter=segmenter_run[1]).split()
    assert globals()[program](arguments) == 2
    assert Path(mine).parts[0] in capsys.readouterr().err and contents(".") == before


def test_predict_does_not_draw_over_extracted_frames(trained):
    assert vantage(["extract", str(clip()), "site"]) == 0
    before = contents("site")
    shutil.copytree("site/images", "more/images")
    save(Path("more/a.png"), scene(np.random.default_rng(0))[0])
    assert ndft(["predict", str(trained[1]), "more", "--output", "site"]) == 2
    assert contents("site") == before


@pytest.mark.parametrize("fault", [["--log", "wrong.csv"], ["--log", "absent.srt"], ["--offset", "5"], "video"])
def test_earlier_results_stay_if_the_job_fails(trained, fault):
    command = ["predict", str(trained[1]), str(clip()), "--output", "out", "--track"]
    assert ndft(command) == 0
    before = contents("out")
    write(Path("wrong.csv"), "name,age\nAda,36\n")
    if fault == "video":
        write(Path("clip.mp4"), "no longer a video")
    assert ndft([*command, *(fault if fault != "video" else [])]) == 2
    assert contents("out") == before


def interrupted_commands(request, name):
    """The program, its arguments, and a function that it calls for each frame."""
    if name == "predict":
        run = request.getfixturevalue("trained")[1]
        return "ndft", ["predict", run, clip(), "--track", "--output"], "vantage.terminal:Progress.advance"
    if name == "extract":
        return "vantage", ["extract", "--every", "0", clip()], "vantage.terminal:Progress.advance"
    if name == "render":
        plan = ["--towns", "1", "--shots", "1", "--frames", "1", "--size", "96x64"]
        return "vantage", ["render", *plan], "vantage.outputs:Outputs._seal"
    image, mask = terrain(np.random.default_rng(0))
    for index in range(4):
        save(Path(f"frames/{index}.png"), image[4 * index :][:64])
    save(Path("labels/0.png"), mask[:64])
    return "viewseg", ["propagate", "frames", "--labels", "labels", "--output"], "viewseg.labels.belief:Belief.to_mask"


@pytest.mark.parametrize(
    ("name", "way"),
    [
        *((name, way) for name in ("predict", "extract", "propagate") for way in ("SIGTERM", "SIGKILL", "no space")),
        ("render", "SIGKILL"),
    ],
)
def test_the_same_command_runs_again_after_a_mishap(request, name, way):
    program, arguments, step = interrupted_commands(request, name)
    assert finish(start(program, [*arguments, "whole"])) == 0
    assert finish(start(program, [*arguments, "out"], way=way, when=step)) == (STATUS | {"no space": 2})[way]
    assert "Traceback" not in Path("stderr.txt").read_text()
    assert (name, way) == ("predict", "SIGTERM") or not contents("out")
    assert finish(start(program, [*arguments, "out"])) == 0
    assert contents("out") == contents("whole")
    assert [path.name for path in Path("out").glob(".*")] == [LEDGER]


def test_sigterm_leaves_what_ctrl_c_does_and_neither_touches_earlier_results(request):
    program, arguments, step = interrupted_commands(request, "predict")
    for way in ("SIGINT", "SIGTERM"):
        assert finish(start(program, [*arguments, way], way=way, when=step)) == STATUS[way]
    assert (part := contents("SIGINT")) == contents("SIGTERM")
    assert {entry["frame"] for entry in json.loads(part["detections.json"])} == {1}
    assert finish(start(program, [*arguments, "out"])) == 0
    whole = contents("out")
    assert finish(start(program, [*arguments, "out"], way="SIGTERM", when=step)) == STATUS["SIGTERM"]
    assert contents("out") == whole | {f"unfinished/{name}": content for name, content in part.items()}


def test_clips_that_are_extracted_side_by_side_all_get_their_rows():
    with Outputs(Path("site"), "extract slow") as slow:
        slow.amend("conditions.csv", lambda: Path("site/conditions.csv").read_text() + "images/slow.jpg,slow\n")
        assert vantage(["extract", str(clip()), "site"]) == 0
    assert [row.values["group"] for row in read_conditions(Path("site/conditions.csv"))] == ["clip", "clip", "slow"]


def test_a_file_that_the_model_cannot_take_is_named_and_skipped(trained, monkeypatch, capsys):
    monkeypatch.setattr("vantage.limits.MAX_PIXELS", 50_000)
    for name, size in (("a", (96, 64)), ("b", (400, 300)), ("c", (96, 64))):
        save(Path(f"in/{name}.png"), scene(np.random.default_rng(0), size)[0])
    model = torch.load(trained[1] / "model_final.pth")
    model["config"]["INPUT"]["SCALE"] = 1.1
    torch.save(model, "model.pth")
    assert ndft(["predict", "model.pth", "in", "--no-tile", "--output", "out"]) == 2
    assert "b.png" in capsys.readouterr().err
    assert {entry["file_name"] for entry in json.loads(Path("out/detections.json").read_text())} == {"a.png", "c.png"}


@pytest.mark.parametrize("given", ["in", "in/*", "each"])
def test_files_of_other_formats_are_read_or_counted(trained, capsys, given):
    Path("in").mkdir()
    Image.fromarray(scene(np.random.default_rng(0))[0]).save("in/a.jfif", "JPEG")
    for name in ("b.HEIC", "c.heic", "d.dng"):
        write(Path("in", name), "?")
    inputs = [f"in/{name}" for name in os.listdir("in")] if given == "each" else [given]
    assert ndft(["predict", str(trained[1]), *inputs, "--output", "out"]) == 0
    assert "2 .heic, 1 .dng" in capsys.readouterr().err and Path("out/a.jfif").exists()


def test_another_jobs_drawings_are_not_taken_for_footage(trained):
    save(Path("in/a.png"), scene(np.random.default_rng(0))[0])
    for output in ("in/first", "in/second"):
        assert ndft(["predict", str(trained[1]), "in", "--output", output]) == 0
    assert contents("in/first") == contents("in/second")


def test_viewseg_predict_leaves_a_datasets_masks_alone(segmenter_run):
    before = contents(make_climbs(Path("data"), train=1, val=1, poses=2))
    assert viewseg(["predict", str(segmenter_run[1]), "data", "--output", "out", "--no-draw"]) == 0
    expected = [f"{split}/{split}0/{pose}.png" for split in ("train", "val") for pose in (0, 1)]
    assert sorted(contents("out/masks")) == ["classes.txt", *expected]
    Path("data/masks/val/val0/1.png").unlink()
    assert viewseg(["predict", str(segmenter_run[1]), "data/images/val/val0/1.png", "--output", "data"]) == 2
    assert contents("data").keys() == before.keys() - {"masks/val/val0/1.png"}


def test_a_full_disk_is_named_while_a_video_is_encoded_and_while_the_files_are_published(monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    publish("out", a="earlier")
    with pytest.raises(OSError, match=r"No space left.*'out/a\.mp4'"), Outputs(Path("out"), "job") as outputs:
        (outputs.draft / "a.mp4").symlink_to("/dev/full")
        clip(outputs.draft / "a.mp4")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"No space left.*'out'"):
        publish("out", a="later")
    assert contents("out") == {"a": b"earlier"}
