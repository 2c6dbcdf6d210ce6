"""Files from a stranger: they run nothing, write nothing elsewhere, and are refused if they are past a limit."""

import os
import pickle
import resource
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from toys import TINY_FAST, make_coco, make_uavdt, make_visdrone, save, write

from ndft.cli import main as ndft
from ndft.project import NDFT, load_predictor
from vantage.cli import main as vantage
from vantage.errors import InputError
from vantage.media.images import read_image
from vantage.models.checkpoint import read_checkpoint
from vantage.models.jobs import Job

FORMAT_1 = Path(__file__).parent / "checkpoints/format-1.pth"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


def yolo(labels="0 0.5 0.5 0.1 0.1\n"):
    save(Path("data/images/a.png"), np.zeros((8, 8, 3), np.uint8))
    write(Path("data/classes.txt"), "car")
    return write(Path("data/labels/a.txt"), labels)


def huge_image():
    yolo()
    png = bytearray(Path("data/images/a.png").read_bytes())
    png[16:24] = struct.pack(">II", 13_350, 13_350)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    Path("data/images/a.png").write_bytes(png)


def coco(boxes=1, side=8):
    images, box = [{"id": 1, "file_name": "a.png", "width": side, "height": side}], [0, 0, 1, 1]
    annotations = [{"image_id": 1, "category_id": 1, "bbox": box}] * boxes
    document = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "car"}]}
    return write(Path("data/train.json"), document)


def endless_device():
    make_uavdt(Path("data"))
    Path("data/GT/M0101_gt_whole.txt").unlink()
    Path("data/GT/M0101_gt_whole.txt").symlink_to("/dev/zero")


PAST_A_LIMIT = {
    "pixels": (huge_image, "178 megapixels"),
    "stated pixels": (lambda: coco(side=10**6), "178 megapixels"),
    "COCO boxes": (lambda: coco(boxes=20_001), "20,000"),
    "YOLO boxes": (lambda: yolo("0 0.5 0.5 0.1 0.1\n" * 10**6), "20,000"),
    "UAVDT boxes": (
        lambda: write(make_uavdt(Path("data")) / "GT/M0101_gt_whole.txt", "1,1,1,1,1,1\n" * 20_001),
        "20,000",
    ),
    "UAVDT frames": (lambda: write(make_uavdt(Path("data")) / "GT/M0101_gt_whole.txt", "999999,1,1,1,1,1"), "10,000"),
    "VisDrone boxes": (
        lambda: write(next(make_visdrone(Path("data")).rglob("*_val.txt")), "1,1,1,1,1,1\n" * 20_001),
        "20,000",
    ),
    "JSON bytes": (lambda: os.truncate(coco(), 3 * 10**9), "2,000 MB"),
    "label bytes": (lambda: os.truncate(yolo(), 10**8), "50 MB"),
    "table bytes": (lambda: os.truncate(make_coco(Path("data")) / "conditions.csv", 10**9), "500 MB"),
    "YAML references": (lambda: write(Path("data/data.yaml"), LAUGHS + "names: *a11"), "500,000 values"),
    "a device": (endless_device, "is not a file"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_input_past_a_limit_is_refused_within_a_gigabyte(case):
    make, message = PAST_A_LIMIT[case]
    make()
    done = subprocess.run(
        [sys.executable, "-m", "vantage.cli", "check", "data"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
        env=os.environ | {"OMP_NUM_THREADS": "1"},  # each thread's buffers count
        capture_output=True,
        text=True,
    )
    assert message in done.stdout + done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "text", ["SEED: !!python/object/apply:os.mkdir [ran]", "SOLVER: {STEPS: \"__import__('os').mkdir('ran')\", X: 1}"]
)
def test_a_config_runs_no_code(text):
    with pytest.raises(InputError):
        NDFT().load_config(Job(str(write(Path("config.yaml"), text))))
    assert not Path("ran").exists()


def test_configs_that_multiply_their_bases_are_refused():
    write(Path("0.yaml"), "SEED: 1")
    for level in range(1, 40):
        write(Path(f"{level}.yaml"), f"_BASE_: [{level - 1}.yaml, {level - 1}.yaml]")
    with pytest.raises(InputError, match="more than 50 configs"):
        NDFT().load_config(Job("39.yaml"))


@pytest.mark.parametrize(
    ("key", "meant"),
    [("SOLVER.BASE_RL", "SOLVER.BASE_LR"), ("max_iter", "SOLVER.MAX_ITER"), ("NDFT.GAMA.view", "NDFT.GAMMA")],
)
def test_a_misspelt_key_gets_a_suggestion(key, meant):
    with pytest.raises(InputError, match=f"Did you mean {meant}"):
        NDFT().load_config(Job("fast", opts=[key, "1"]))


def test_postscript_under_an_images_name_is_not_handed_to_an_interpreter():
    with pytest.raises(InputError, match="not an image file"):
        read_image(write(Path("a.jpg"), "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 8 8\n%%EndComments\n"))


class Pointers:
    def __reduce__(self):
        return np.ndarray, ((1,), "O", b"AAAAAAAA")


@pytest.mark.parametrize("data", [pickle.dumps({"model": {"w": Pointers()}}), b"}r\0\0\0\1."], ids=["raw", "memo"])
def test_a_pickle_can_neither_make_objects_from_raw_bytes_nor_set_memory_aside(data):
    Path("a.pkl").write_bytes(data)
    with pytest.raises(InputError, match="more than tensors"):
        read_checkpoint("a.pkl")


def test_a_checkpoint_cannot_unfold_without_end():
    with zipfile.ZipFile("bomb.pth", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("bomb/data/0", bytes(150 * 10**6))
    with pytest.raises(InputError, match="ten times its size"):
        read_checkpoint("bomb.pth")
    content, laughs = torch.load(FORMAT_1), ["x"]
    for _ in range(12):
        laughs = [laughs] * 9
    torch.save(content | {"config": content["config"] | {"NUISANCES": {"a": laughs}}}, "laughs.pth")
    with pytest.raises(InputError, match="500,000 values"):
        read_checkpoint("laughs.pth")


@pytest.mark.parametrize("tiling", [False, True])
def test_a_checkpoint_cannot_ask_for_a_vast_image(tiling):
    content = torch.load(FORMAT_1)
    content["config"]["INPUT"]["SCALE"] = 10_000
    torch.save(content, "vast.pth")
    with pytest.raises(InputError, match="megapixels"):
        load_predictor("vast.pth", tiling=tiling)(np.zeros((64, 96, 3), np.uint8))


def test_an_address_cannot_lead_out_of_the_cache():
    with pytest.raises(InputError, match="must not contain"):
        read_checkpoint("detectron2://../../.profile")


def test_a_checkpoints_own_output_folder_is_disregarded(trained):
    content = torch.load(trained[1] / "model_final.pth")
    content["config"]["OUTPUT_DIR"] = str(Path("elsewhere").absolute())
    torch.save(content, "model.pth")
    assert ndft(["eval", "model.pth"]) == 0
    assert sorted(path.name for path in Path().iterdir()) == ["eval-data-val", "model.pth"]


@pytest.mark.parametrize(
    ("link", "command"),
    [
        ("run/eval-data-val/inference/detections.json", ["eval", "run"]),
        ("run/metrics.json", ["train", "--config-file", "run/config.yaml", "--resume", "OUTPUT_DIR", "run"]),
    ],
)
def test_nothing_is_written_through_a_link_in_a_run(trained, link, command, capsys):
    shutil.copytree(trained[1], "run", ignore=shutil.ignore_patterns("metrics.json"))
    Path(link).parent.mkdir(parents=True, exist_ok=True)
    Path(link).symlink_to(Path("victim").absolute())
    assert ndft(command) == 2
    assert "is a link" in capsys.readouterr().err and not Path("victim").exists()


def test_nothing_is_written_through_a_link_in_a_dataset():
    Path("victim").mkdir()
    (make_coco(Path("data")) / "splits").symlink_to(Path("victim").absolute())
    assert vantage(["split", "data"]) == 2
    assert not list(Path("victim").iterdir())


def test_names_in_a_dataset_do_not_lead_the_outputs_astray(tmp_path):
    data = make_coco(tmp_path / "data", conditions=False)
    path = data / "annotations/instances_val.json"
    path.write_text(path.read_text().replace('"val_0.png"', '"x/../../train/train_0.png"'))
    (data / "val/x").mkdir()
    before = set(tmp_path.rglob("*"))
    assert ndft(["train", "--config-file", "fast", "--dataset", "data", *TINY_FAST, "OUTPUT_DIR", "run"]) == 0
    assert all(path.is_relative_to(tmp_path / "run") for path in set(tmp_path.rglob("*")) - before)
