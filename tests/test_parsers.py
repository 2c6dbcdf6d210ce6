"""Any bytes in any file that we parse give a result or our own error."""

import contextlib
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from toys import make_climbs, make_coco, make_hit_uav, make_photo, make_uavdt, make_video, make_visdrone, save, write

from ndft.project import NDFT, load_predictor
from vantage.curation.survey import survey
from vantage.data.folder import all_frames, open_dataset
from vantage.errors import InputError
from vantage.media.images import read_image
from vantage.media.video import read_frames
from vantage.models.checkpoint import read_checkpoint
from vantage.models.jobs import Job
from vantage.outputs import written_by
from vantage.reports.training import training_sections
from vantage.scoring.files import score_files
from vantage.telemetry import read_log

HERE = Path(__file__).parent
ODD_VALUES = [b"-1", b"0", b"1e999", b"nan", b"9" * 30, b"0.5", b"null", b"true", b"[]", b"{}", b'""', b'"x"', b"[[1]]"]
ODD_VALUES += [b"", b"\n", b"\0", b",", b";", b'"', b"../..", b'"\\u0000"', b"2024-13-45", b"*a", "²".encode()]


def check(folder):
    return lambda root: survey(root / folder)


def frames(folder):
    return lambda root: all_frames(open_dataset(root / folder))


def score(folder, results, protocol=None):
    return lambda root: score_files(root / folder, root / results, protocol=protocol)


def masks(root):
    record = all_frames(open_dataset(root / "climbs"))[0]
    record["mask_code"].read(record["sem_seg_file_name"])


READERS = {
    "coco/annotations/instances_val.json": check("coco"),
    "coco/conditions.csv": check("coco"),
    "hit/annotations/train.json": check("hit"),
    "uavdt/GT/M0101_gt_whole.txt": check("uavdt"),
    "uavdt/GT/M0101_gt_ignore.txt": check("uavdt"),
    "uavdt/M_attr/train/M0101_attr.txt": check("uavdt"),
    "visdrone/VisDrone2019-DET-val/annotations/0000000_00000_d_val.txt": check("visdrone"),
    "yolo/data.yaml": check("yolo"),
    "yolo/train.txt": check("yolo"),
    "yolo/labels/a.txt": check("yolo"),
    "darknet/obj.data": check("darknet"),
    "darknet/notes.json": check("darknet"),
    "voc/Annotations/a.xml": check("voc"),
    "voc/ImageSets/Main/val.txt": check("voc"),
    "voc/labelmap.txt": check("voc"),
    "cvat-images/train.xml": frames("cvat-images"),
    "cvat-video/default.xml": frames("cvat-video"),
    "mot/gt/gt.txt": frames("mot"),
    "mot/seqinfo.ini": frames("mot"),
    "dota/train/labelTxt/P1.txt": frames("dota"),
    "VisDrone2019-MOT-val/annotations/a.txt": frames("VisDrone2019-MOT-val"),
    "fields/fields.yaml": frames("fields"),
    "outlines/result.json": check("outlines"),
    "lists/splits/source.yaml": check("lists"),
    "lists/splits/train.txt": check("lists"),
    "climbs/classes.txt": masks,
    "climbs/masks/train/train0/0.png": masks,
    "detections.json": score("coco", "detections.json"),
    "uavdt-results/M0701.txt": score("uavdt", "uavdt-results"),
    "tracks/M0701.txt": score("uavdt", "tracks", "mot"),
    "config.yaml": lambda root: NDFT().load_config(Job(str(root / "config.yaml"))),
    "metrics.json": lambda root: training_sections(root / "metrics.json"),
    "out/.vantage-outputs.json": lambda root: written_by("predict", root / "out"),
    "photo.jpg": lambda root: (read_log(root / "photo.jpg"), read_image(root / "photo.jpg")),
    "video.mp4": lambda root: list(read_frames(root / "video.mp4")),
    "weights.pkl": lambda root: read_checkpoint(root / "weights.pkl"),
    **{name: lambda root, name=name: read_log(root / name) for name in ("rel_alt_gimbal_night.SRT", "litchi.csv")},
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, black = tmp_path_factory.mktemp("parsers"), np.zeros((32, 32, 3), np.uint8)
    make_coco(root / "coco", train=1, val=1)
    shutil.copytree(HERE / "datumaro", root, dirs_exist_ok=True)
    make_hit_uav(root / "hit")
    make_uavdt(root / "uavdt")
    make_visdrone(root / "visdrone")
    make_climbs(root / "climbs", train=1, val=0, poses=1)
    make_photo(root / "photo.jpg", size=(8, 8))
    make_video(root / "video.mp4", [black] * 2)
    for folder in ("yolo", "darknet", "voc", "outlines", "fields"):
        save(root / folder / "images/a.jpg", black)
    (root / "weights.pkl").write_bytes(pickle.dumps({"model": {"w": np.ones(2)}}, 2))
    for name in ("rel_alt_gimbal_night.SRT", "litchi.csv"):
        (root / name).write_bytes((HERE / "logs" / name).read_bytes())
    files = {
        "yolo/data.yaml": "path: .\ntrain: train.txt\nnc: 2\nnames: {0: car, 1: van}\n",
        "yolo/train.txt": "images/a.jpg\n",
        "yolo/labels/a.txt": "1 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.4 0.1 0.4 0.5\n",
        "darknet/obj.data": "classes = 1\ntrain = data/images\nnames = data/obj.names\n",
        "darknet/obj.names": "car\n",
        "darknet/notes.json": {"categories": [{"id": 0, "name": "car"}]},
        "voc/Annotations/a.xml": "<annotation><filename>a.jpg</filename><size><width>32</width><height>32</height>"
        "</size><object><name>car</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
        "</object></annotation>",
        "voc/ImageSets/Main/val.txt": "a\nb\n",
        "voc/labelmap.txt": "background:0,0,0::\ncar:1,2,3::\n",
        "outlines/result.json": {
            "images": [{"id": 1, "file_name": "s3://bucket/a.jpg"}],
            "categories": [{"id": 1, "name": "car"}],
            "annotations": [
                {"image_id": 1, "category_id": 1, "segmentation": outline}
                for outline in ([[1, 2, 9, 2, 9, 9]], *({"size": [32, 32], "counts": c} for c in ([5, 4], "54")))
            ],
        },
        "mot/seqinfo.ini": "[Sequence]\nimDir=img1\nseqLength=4\nimWidth=200\nimHeight=100\nimExt=.png\n",
        "VisDrone2019-MOT-val/annotations/a.txt": "1,1,5,5,20,20,1,4,0,0\n2,0,6,5,20,20,0,0,0,0\n",
        "fields/fields.yaml": "table: log.csv\naltitude_m: [meta.up, z * -1]\nfocal_px: lens\ngroup: id\n",
        "fields/log.csv": "image,z,lens,pitch\na.jpg,-40,30,-60\n",
        "fields/result.json": {
            "images": [{"id": 1, "file_name": "a.jpg", "meta": {"up": 40, "yaw": 3}}],
            "categories": [{"id": 1, "name": "car"}],
        },
        "lists/splits/source.yaml": "dataset: ../coco\ngroup_by: folder\nimages: 2\n",
        "lists/splits/train.txt": "train/train_0.png\n",
        "climbs/classes.txt": "id,name,color\n0,field,#102030\n1,water,#405060\n2,rock,#708090\n",
        "detections.json": [{"image_id": 100, "category_id": 3, "bbox": [1, 2, 30, 40], "score": 0.5}],
        "uavdt/GT/M0701_gt.txt": "1,1,5,5,20,20,1,1,1\n2,1,6,5,20,20,1,1,1\n",
        "uavdt-results/M0701.txt": "1,-1,5,5,20,20,0.9,1,-1\n",
        "tracks/M0701.txt": "1,1,5,5,20,20,0.9,1,-1\n2,1,5,5,20,20,0.9,1,-1\n",
        "config.yaml": "_BASE_: []\nSEED: 1\nSOLVER:\n  STEPS: (1, 2)\n  BASE_LR: 1e-3\nNDFT: {GAMMA: {view: 0.1}}\n",
        "metrics.json": '{"iteration": 19, "lr": 0.1}\n',
        "out/.vantage-outputs.json": ["frames.csv"],
    }
    for name, content in files.items():
        write(root / name, content)
    for read in READERS.values():
        read(root)  # so that the damage is the only fault
    return root


@st.composite
def damaged(draw, clean):
    """Any bytes at all; or the clean file with some in it, or with odd values in place of its own."""
    kind = draw(st.sampled_from(["values", "values", "values", "splice", "any"]))
    if kind == "any":
        return draw(st.binary(max_size=40))
    rng = draw(st.randoms(use_true_random=False))
    spans = [match.span() for match in re.finditer(rb'"[^"\n]*"|\[[^][]*]|[\w.#-]+', clean)]
    if kind == "splice":
        start = rng.randrange(len(clean))
        return clean[:start] + draw(st.binary(max_size=8)) + clean[start + rng.randrange(12) :]
    for start, end in sorted(rng.sample(spans, min(len(spans), rng.randint(1, 2))), reverse=True):
        clean = clean[:start] + rng.choice(ODD_VALUES) + clean[end:]
    return clean


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", READERS)
@given(data=st.data())
def test_any_bytes_give_a_result_or_our_own_error(root, name, data):
    clean = (root / name).read_bytes()
    try:
        (root / name).write_bytes(data.draw(damaged(clean)))
        with contextlib.suppress(InputError):
            READERS[name](root)
    finally:
        (root / name).write_bytes(clean)


@pytest.mark.parametrize("key", ["MODEL.BACKBONE.NAME", "MODEL.FPN.IN_FEATURES", "MODEL.FPN.NORM"])
def test_a_checkpoint_whose_config_makes_no_model_is_refused(key):
    content = torch.load(HERE / "checkpoints/format-1.pth")
    section, part, name = key.split(".")
    content["config"][section][part][name] = "nonsense"
    torch.save(content, "odd.pth")
    with pytest.raises(InputError, match=r"odd\.pth has a setting that cannot be used"):
        load_predictor("odd.pth")
