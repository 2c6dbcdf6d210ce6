"""Every command and Python example in the manual, at a small size, in a folder that holds what it names."""

import importlib
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.config import get_cfg
from PIL import Image
from toys import NARROW_RESNET, TINY_FAST, TINY_PAPER, TINY_SEGMENTER, make_climbs, make_photo, options, write
from worlds import camera, features, film, metres
from yolo_graphs import colour_finder

from ndft.project import NDFT
from vantage.files import read_json
from vantage.masks.codes import NAMED_CODES
from vantage.models.config import plain
from viewseg.project import ViewSeg

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    *(ROOT / name for name in ("README.md", "datasets/README.md")),
    *sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("projects/*/README.md")]),
]
WALK = ROOT / "docs/walk-through.md"
SMALL_TOWN = "--towns 1 --shots 3 --frames 4 --size 160x128"
# These install, download, need several machines or measure; or they are the demos, which test_package.py runs.
NOT_RUN = r"make |export |pip |conda |torchrun |taskset |vantage download|python (benchmarks/|adapt_)|\w+ demo"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines())
    return [words for line in lines if not re.match(NOT_RUN, line) and (words := shlex.split(line, comments=True))]


def run(text):
    program, *arguments = shlex.split(text) if isinstance(text, str) else text
    if program == "cp":
        return shutil.copy(*arguments)
    if ">" in arguments:
        del arguments[arguments.index(">") :]
    if program != "python":
        assert not importlib.import_module(f"{program}.cli").main(arguments), text
        return None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", arguments)
        try:
            return runpy.run_path(arguments[0], run_name="__main__")
        except SystemExit as end:
            assert not end.code, text


def made_small(words, number):
    """The command with its sizes cut down. Runs go to new folders, since those that later commands name are there."""
    if words[:2] == ["vantage", "render"]:
        return [*words, *SMALL_TOWN.split()]
    if words[:2] == ["vantage", "label"]:
        return [*words, "--backbone", "none"]
    if words[1] not in ("train", "train_net.py") or "--eval-only" in words:
        return words
    if words[0] == "viewseg":
        tiny = TINY_SEGMENTER
    elif "--config-file" not in words:
        return [*words, "SOLVER.MAX_ITER", "4"]
    else:
        tiny = TINY_FAST if "fast" in words[words.index("--config-file") + 1] else [*TINY_PAPER, *NARROW_RESNET]
    return [*words, *tiny, *["OUTPUT_DIR", f"runs/{number}"] * ("output/first" not in words)]


@pytest.fixture(scope="module")
def desk(tmp_path_factory, segmenter_run):
    """What the pages take for granted. A rendered flight stands for the user's, and its boxes for their labelling."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(desk := tmp_path_factory.mktemp("desk"))
        run("vantage render DIR --video --towns 1 --shots 9 --frames 6 --fps 2 --size 160x128")
        for name in ("DJI_0001", "DJI_0003", "CLIMB"):
            for suffix in ("MP4", "SRT"):
                shutil.copy(min(desk.glob(f"DIR/videos/test*.{suffix}", case_sensitive=False)), f"{name}.{suffix}")
        header, *rows = Path("DIR/conditions.csv").read_text().splitlines()
        write(Path("DIR/conditions.csv"), "\n".join([f"{header},site", *(f"{r},{r.split(',')[1]}" for r in rows)]))
        shutil.copy(ROOT / "tests/logs/litchi.csv", "flight.csv")
        shutil.copy(next(desk.glob("DIR/images/**/*.jpg")), "frame.jpg")
        shutil.copy("CLIMB.MP4", "flight.mp4")
        shutil.copy(ROOT / "tests/checkpoints/format-1.onnx", "model.onnx")
        make_photo(desk / "DJI_0002.JPG")
        shutil.copytree("DIR", "datasets/hit-uav")
        shutil.copytree("DIR/images/val", "datasets/hit-uav/val")
        more = options("SOLVER.MAX_ITER 30 OUTPUT_DIR output/fast")
        run(["ndft", "train", "--config-file", "fast", "--dataset", "DIR", *TINY_FAST, *more])
        for name in ("fast-baseline", "base-0", "base-1", "ndft-0", "ndft-1"):
            shutil.copytree("output/fast", f"output/{name}")
        shutil.copy("output/fast/inference/detections.json", "predictions.json")
        run("ndft predict output/fast DIR/videos/test*.mp4 --track --no-draw --output tracks")
        shutil.copytree(segmenter_run[1], "output/viewseg-fast")
        shutil.copytree(make_climbs(desk / "CLIMBS") / "images/train/train0", "frames")
        shutil.copytree("CLIMBS/masks/train/train0", "masks", ignore=shutil.ignore_patterns("[1-9].png"))
        shutil.copytree("CLIMBS", "camvid")
        for name in ("examples", "projects", "train_net.py"):
            Path(name).symlink_to(ROOT / name)
    return desk


def label_the_flights():
    """What the page on your own data asks of the user between two commands."""
    for name in "BCDEFG":
        run(f"vantage extract DJI_0003.MP4 site --name {name}")
    for image in shutil.copytree("site/images", Path("labelled/images")).iterdir():
        write(Path("labelled/labels", f"{image.stem}.txt"), "0 0.5 0.5 0.2 0.2")
    write(Path("labelled/classes.txt"), "car")


def label_the_climb():
    """What ViewSeg's page asks of the user between two commands, and the street model that it names."""
    first = min(Path("site/images").iterdir())
    Path("site/masks").mkdir()
    Image.open(first).convert("L").point(lambda value: value > 110).save(f"site/masks/{first.stem}.png")
    write(Path("site/classes.txt"), "road\nbuilding")
    teacher = torch.nn.Conv2d(3, len(NAMED_CODES["cityscapes-train-ids"].classes), 1)
    torch.onnx.export(teacher, (torch.zeros(1, 3, 64, 64),), "street.onnx", dynamo=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if (commands(page) or page.name == "detectors.md") and page != WALK],
    ids=lambda p: str(p.relative_to(ROOT)),
)
def test_the_pages_commands_run(desk, trained, page):
    shutil.copytree(desk, ".", symlinks=True, dirs_exist_ok=True)
    if any(words[:2] == ["ndft", "export"] for words in commands(page)):  # only a model that finds things exports
        shutil.copytree(trained[1], "output/fast", dirs_exist_ok=True)
    for number, words in enumerate(commands(page)):
        run(made_small(words, number))
        if words[1:3] == ["extract", "CLIMB.MP4"]:
            label_the_climb()
        elif words[1] == "extract" and page.name == "data.md":
            label_the_flights()
    for block in blocks(page, "python") if page.name == "footage.md" else ():
        exec(block, names := {})
        assert names["instances"].image_size == (128, 160)
    for block in blocks(page, "python") if page.name in ("scale.md", "detectors.md") else ():
        exec(block, names := {})
        assert names["found"].xyxy.max(initial=0) <= 160
    for block in blocks(page, "python") if page.name == "map.md" else ():
        shutil.copy("DJI_0002.JPG", "DJI_0001.JPG")
        exec(block, {})
        assert read_json(Path("flight/objects.geojson"))["type"] == "FeatureCollection"
    if page.name == "footage.md":
        assert read_json(Path("flight/counts.json"))


@pytest.mark.slow
def test_the_walk_through_leads_from_someone_elses_model_to_a_map():
    """A red square stands for the objects, and the pre-labels for corrected ones."""
    parked = [(3.0, 8.0)]
    for name, east in (("DJI_0001.mp4", 0), ("DJI_0003.mp4", 4)):
        film(name, [camera(east, frame / 4, 3 * frame) for frame in range(60)], lambda time: parked).rename(
            name.upper()
        )
    colour_finder("best.onnx")
    for number, words in enumerate(commands(WALK)):
        run([*made_small(words, number), *options("SOLVER.MAX_ITER 150 SOLVER.BASE_LR 0.004") * ("fast" in words)])
    assert read_json(Path("yolo-report/results.json"))["overall"]["AP50"] > 90
    surest = max(features("flight"), key=lambda one: one["properties"]["times_seen"])  # so brief a run also errs
    assert metres([surest]) == pytest.approx(np.array(parked), abs=0.5) and surest["properties"]["times_seen"] > 50


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles], anchor


def test_every_config_key_of_ours_is_in_the_manual():
    def keys(node, name=""):
        return {name} if not isinstance(node, dict) or not node else set().union(*(keys(v, k) for k, v in node.items()))

    words = set(re.findall(r"\w+", "".join(page.read_text() for page in PAGES)))
    for project in (NDFT(), ViewSeg()):
        assert keys(plain(project.default_config())) - keys(plain(get_cfg())) <= words
