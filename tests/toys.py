"""Small synthetic datasets in each layout, and options that make a model tiny."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from vantage.data.annotations import Annotations
from vantage.detect import Found, ModelSpec
from vantage.media.video import writing_video

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real datasets are not here")


def options(text="", **pairs):
    """`options("A 1", MODEL__WEIGHTS="")` is ["A", "1", "MODEL.WEIGHTS", ""]."""
    return text.split() + [part for key, value in pairs.items() for part in (key.replace("__", "."), str(value))]


TINY_FAST = options(
    "MODEL.TIMM.NAME test_resnet MODEL.FPN.OUT_CHANNELS 16 MODEL.ROI_BOX_HEAD.FC_DIM 32 MODEL.DEVICE cpu "
    "MODEL.RPN.PRE_NMS_TOPK_TEST 50 MODEL.RPN.POST_NMS_TOPK_TEST 30 INPUT.SCALE 1 SOLVER.PRECISION fp32 "
    "SOLVER.IMS_PER_BATCH 4 SOLVER.MAX_ITER 8 SOLVER.WARMUP_ITERS 2 NDFT.HEAD.WIDTH 32 NDFT.HEAD_STEPS 2 "
    "INPUT.OBJECT_CROP.ZOOM 1.2 INPUT.RANGING.JITTER 1.2",
    MODEL__WEIGHTS="",
)
OPPOSED = options("NDFT.GAMMA.altitude 0.1 NDFT.GAMMA.view 0.1 NDFT.GAMMA.weather 0.1")
TINY_PAPER = options(
    "INPUT.MIN_SIZE_TRAIN 64 INPUT.MIN_SIZE_TEST 64 MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE 4 MODEL.DEVICE cpu "
    "MODEL.RPN.POST_NMS_TOPK_TEST 6 SOLVER.IMS_PER_BATCH 2 SOLVER.MAX_ITER 2 SOLVER.PRECISION fp32 "
    "NDFT.HEAD.WIDTH 32 NDFT.MONITOR.MAX_STEPS 2",
    MODEL__WEIGHTS="",
)
NARROW_RESNET = options(
    "MODEL.RESNETS.DEPTH 50 MODEL.RESNETS.WIDTH_PER_GROUP 4 MODEL.RESNETS.RES2_OUT_CHANNELS 16 "
    "MODEL.RESNETS.STEM_OUT_CHANNELS 8"
)


def scene(rng, size=(96, 64), night=False):
    """Noise, a red square (class 0) on the left and a green bar (class 1) on the right. Night is less blue."""
    width, height = size
    pixels = rng.normal(90, 12, (height, width, 3))
    boxes = []
    for label, (w, h) in enumerate([(rng.integers(12, 18),) * 2, (rng.integers(20, 28), rng.integers(10, 14))]):
        x, y = rng.integers(width // 2 - w) + label * width // 2, rng.integers(height - h)
        pixels[y : y + h, x : x + w, label] += 120
        boxes.append((label, [int(x), int(y), int(w), int(h)]))
    pixels[..., 2] += rng.normal(-12 if night else 12, 4)
    return pixels.clip(0, 255).astype(np.uint8), boxes


def add_box(record, box, label, crowd=False):
    added = {"bbox": box, "category_id": label, "iscrowd": crowd}
    record["annotations"] = Annotations.from_dicts([*record["annotations"], added])


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def same_weights(a, b):
    a, b = (torch.load(f"{run}/model_final.pth")["model"] for run in (a, b))
    return all(torch.equal(a[name], b[name]) for name in a)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def make_coco(root, train=12, val=6, conditions=True, zoom=1):
    """Category ids 3 and 7. Odd frames are night; altitude and pitch cycle through three values."""
    rng = np.random.default_rng(0)
    rows = ["file,group,altitude_m,pitch_deg,light"]
    for split, count in (("train", train), ("val", val)):
        images, annotations = [], []
        for index in range(count):
            pixels, boxes = scene(rng, night=index % 2)
            pixels, boxes = pixels.repeat(zoom, 0).repeat(zoom, 1), [(c, [zoom * v for v in box]) for c, box in boxes]
            name = f"{split}_{index}.png"
            save(root / split / name, pixels)
            images.append({"id": 100 + index, "file_name": name, "width": 96 * zoom, "height": 64 * zoom})
            for label, box in boxes:
                entry = {"image_id": 100 + index, "category_id": (3, 7)[label], "bbox": box, "area": box[2] * box[3]}
                annotations.append(entry | {"id": len(annotations) + 1, "iscrowd": 0})
            altitude, pitch, light = (
                (20, 50, 90)[index % 3],
                (-30, -60, -90)[index // 3 % 3],
                ("day", "night")[index % 2],
            )
            rows.append(f"{split}/{name},{split}{index // 3},{altitude},{pitch},{light}")
        categories = [{"id": 3, "name": "square"}, {"id": 7, "name": "bar"}]
        document = {"images": images, "annotations": annotations, "categories": categories}
        write(root / "annotations" / f"instances_{split}.json", document)
    if conditions:
        write(root / "conditions.csv", "\n".join(rows) + "\n")
    return root


UAVDT_SEQUENCES = {
    "train/M0101": "1,0,0,1,0,0,1,0,0,0",
    "train/M0201": "0,1,0,0,0,1,0,0,1,0",
    "train/M0202": "0,0,1,0,1,0,1,1,0,0",  # fog, and two views
    "test/M0701 ": "1,0,0,0,1,0,1,1,0,0",
}


def make_uavdt(root):
    rng = np.random.default_rng(0)
    for place, flags in UAVDT_SEQUENCES.items():
        name = place.split("/")[1].strip()
        write(root / "M_attr" / f"{place}_attr.txt", flags + "\n")
        rows = []
        for frame in (3, 1, 2):
            pixels, boxes = scene(rng)
            save(root / "UAV-benchmark-M" / name / f"img{frame:06}.jpg", pixels)
            rows += [f"{frame},{label + 1},{','.join(map(str, box))},1,1,{label + 1}" for label, box in boxes]
        save(root / "UAV-benchmark-M" / name / "img000004.jpg", pixels)  # past the last label
        write(root / "GT" / f"{name}_gt_whole.txt", "\n".join(rows) + "\n")
        write(root / "GT" / f"{name}_gt_ignore.txt", "2,9,0,0,10,10,1,-1,-1\n" if name == "M0101" else "")
    return root


def make_visdrone(root, conditions=True):
    rng = np.random.default_rng(0)
    rows = ["file,altitude_m,pitch_deg,light"]
    for split in ("train", "val"):
        folder = root / f"VisDrone2019-DET-{split}"
        for index in range(4):
            pixels, boxes = scene(rng)
            stem = f"{index // 2:07}_0000{index}_d_{split}"
            save(folder / "images" / f"{stem}.jpg", pixels)
            lines = [f"{','.join(map(str, box))},1,{(1, 4)[label]},0,0," for label, box in boxes]
            write(folder / "annotations" / f"{stem}.txt", "\n".join([*lines, "0,0,5,5,0,0,0,0", "9,9,5,5,0,11,0,0"]))
            rows.append(f"{stem}.jpg,{(20, 90)[index % 2]},{(-30, -90)[index % 2]},{('day', 'night')[index % 2]}")
    if conditions:
        write(root / "conditions.csv", "\n".join(rows))
    return root


def make_hit_uav(root):
    rng = np.random.default_rng(0)
    names = ["Person", "Car", "Bicycle", "OtherVehicle", "DontCare"]
    for split in ("train", "val"):
        images, annotations = [], []
        for index, conditions in enumerate(["0_60_30", "1_90_50", "0_120_90", "1_80_70"]):
            pixels, boxes = scene(rng)
            name = f"{conditions}_0_{index:05}.jpg"
            save(root / split / name, pixels.max(axis=2))
            images.append(
                {"id": index, "filename": name, "width": 96, "height": 64, "date_captured": f"2021011{index}"}
            )
            for label, box in [*boxes, (4, [0, 0, 6, 6])]:
                annotations.append({"id": len(annotations), "image_id": index, "category_id": label, "bbox": box})
        categories = [{"id": index, "name": name} for index, name in enumerate(names)]
        write(
            root / "annotations" / f"{split}.json",
            {"images": images, "annotation": annotations, "categories": categories},
        )
    return root


def make_photo(path, height="+55.20", pitch="-74.50", clock="2025:06:14 12:10:05", place=(48.5, 9.5), size=(96, 64)):
    """A JPEG with DJI's tags."""
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({0x9003: clock, 0xA431: "SERIAL123"})
    latitude, longitude = ((float(abs(degrees)), 0.0, 0.0) for degrees in place)
    exif.get_ifd(0x8825).update({1: "NS"[place[0] < 0], 2: latitude, 3: "EW"[place[1] < 0], 4: longitude})
    relative = f'drone-dji:RelativeAltitude="{height}"' if height else ""
    xmp = f'<rdf:Description drone-dji:AbsoluteAltitude="+506.20" {relative} drone-dji:GimbalPitchDegree="{pitch}"/>'
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size).save(path, exif=exif, xmp=xmp.encode())
    return path


TINY_SEGMENTER = options(
    "MODEL.TIMM.NAME test_resnet MODEL.SEM_SEG_HEAD.CHANNELS [8,16,16,16] MODEL.DEVICE cpu INPUT.PATCH.SIZE 48 "
    "INPUT.PATCH.ZOOM [0.9,1.1] SOLVER.PRECISION fp32 SOLVER.IMS_PER_BATCH 4 SOLVER.MAX_ITER 12 "
    "SOLVER.WARMUP_ITERS 2 VIEWSEG.SELF_TRAINING.ROUNDS 3",
    MODEL__WEIGHTS="",
)
TERRAIN = ("field", "water", "rock")


def terrain(rng, width=96, height=200):
    """A textured map of three classes in blobs, each with its own tint, and its label map."""
    smooth = cv2.resize(
        rng.random((height // 40 + 2, width // 40 + 2, 3)), (width, height), interpolation=cv2.INTER_CUBIC
    )
    mask = smooth.argmax(axis=2).astype(np.uint8)
    grain = cv2.GaussianBlur(rng.normal(0, 90, (height, width)), (0, 0), 1.5)[..., None]
    return (90 + grain + 70 * np.eye(3)[mask]).clip(0, 255).astype(np.uint8), mask


def make_climbs(root, train=3, val=2, poses=5):
    """Each climb slides a window 8 pixels a pose down a map. Every pose has a mask."""
    rng, rows = np.random.default_rng(0), ["file,group,pose,pitch_deg"]
    for split, count in (("train", train), ("val", val)):
        for climb in range(count):
            image, mask = terrain(rng)
            for pose in range(poses):
                name = f"{split}/{split}{climb}/{pose}.png"
                save(root / "images" / name, image[8 * pose :][:64])
                save(root / "masks" / name, mask[8 * pose :][:64])
                rows.append(f"images/{name},{split}{climb},{pose},{-20 * pose}")
    write(root / "conditions.csv", "\n".join(rows))
    write(root / "classes.txt", "\n".join(TERRAIN))
    return root


def make_video(path, images, fps=10):
    with writing_video(Path(path), fps) as add:
        for image in images:
            add(np.ascontiguousarray(image))
    return Path(path)


class Blobs:
    """A detector of pure white shapes, which takes a shape that an edge cuts for a whole one.

    It is sure of those whose longer side is within `sure`, and sees none outside `seen`.
    """

    def __init__(self, sure=(6, 90), seen=(6, 90), **spec):
        usual = {"view_size": (512, 512), "overlap_px": 90, "scale": 1.0, "frame_size": (320, 240)}
        self.spec = ModelSpec(["=blob", "b"], category_ids=[1, 2], **usual | spec)
        self.sure, self.seen, self.batches = sure, seen, []

    def __call__(self, images, told=None):
        self.batches.append(images.shape[:3])
        return Found.padded([self.detect(image) for image in images])

    def detect(self, image):
        stats = cv2.connectedComponentsWithStats((image.min(axis=2) > 225).astype(np.uint8))[2][1:, :4]
        stats = stats[(self.seen[0] <= stats[:, 2:].max(axis=1)) & (stats[:, 2:].max(axis=1) <= self.seen[1])]
        is_sure = (self.sure[0] <= stats[:, 2:].max(axis=1)) & (stats[:, 2:].max(axis=1) <= self.sure[1])
        return np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:]]), np.where(is_sure, 0.9, 0.4), np.zeros(len(stats))


def make_heights(root, train=48, val=12):
    """White squares of two sizes, `small` and `large`. From half the height a small one looks like a large one."""
    rng, rows = np.random.default_rng(0), ["file,group,altitude_m,pitch_deg"]
    for split, count in (("train", train), ("val", val)):
        images, annotations = [], []
        for index in range(count):
            altitude, label = (30, 60)[index % 2], index // 2 % 2
            side, pixels = (10, 20)[label] * 60 // altitude, rng.normal(80, 10, (96, 128, 3))
            x, y = int(rng.integers(128 - side)), int(rng.integers(96 - side))
            pixels[y : y + side, x : x + side] += 130
            save(root / split / f"{index}.png", pixels.clip(0, 255).astype(np.uint8))
            images.append({"id": index, "file_name": f"{index}.png", "width": 128, "height": 96})
            annotations.append({"id": index + 1, "image_id": index, "category_id": label, "bbox": [x, y, side, side]})
            rows.append(f"{split}/{index}.png,{split}{index // 4},{altitude},-90")
        categories = [{"id": 0, "name": "small"}, {"id": 1, "name": "large"}]
        document = {"images": images, "annotations": annotations, "categories": categories}
        write(root / "annotations" / f"instances_{split}.json", document)
    write(root / "conditions.csv", "\n".join(rows) + "\n")
    return root
