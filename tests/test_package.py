"""The package's shape, and what an install of it can do."""

import ast
import graphlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from toys import TINY_FAST, TINY_SEGMENTER, make_video, save, scene
from yolo_graphs import colour_finder, picture

from vantage.terminal import run_command

ROOT = Path(__file__).resolve().parents[1]
MODULES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for package in (ROOT / "vantage", ROOT / "projects/NDFT/ndft", ROOT / "projects/ViewSeg/viewseg")
    for path in package.rglob("*.py")
}


def imports(module):
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, module
            found |= {name if (name := f"{node.module}.{one.name}") in MODULES else node.module for one in node.names}
    return found & MODULES.keys()


def test_the_projects_import_the_shared_package_and_never_each_other():
    pairs = {(module.split(".")[0], other.split(".")[0]) for module in MODULES for other in imports(module)}
    assert {pair for pair in pairs if pair[0] != pair[1]} == {("ndft", "vantage"), ("viewseg", "vantage")}


@pytest.mark.parametrize("depth", [2, 9], ids=["subpackages", "modules"])
def test_imports_run_one_way(depth):
    graph = {}
    for module in MODULES:
        own, *others = (".".join(name.split(".")[:depth]) for name in (module, *imports(module)))
        graph.setdefault(own, set()).update(set(others) - {own})
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)


@pytest.mark.parametrize("program", ["vantage", "ndft", "viewseg"])
def test_help_answers_without_torch(program):
    script = f"import sys, {program}.cli; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_importing_vantage_turns_telemetry_off_before_the_libraries_start():
    script = """import os, sys, vantage
assert not {"huggingface_hub", "onnxruntime"} & sys.modules.keys()
assert os.environ["HF_HUB_DISABLE_TELEMETRY"] == os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def test_geometry_detection_and_scoring_import_no_extra():
    light = [
        name
        for name in MODULES
        if name.startswith(("vantage.geometry", "vantage.detect", "vantage.mapping", "vantage.scoring"))
    ]
    assert {"vantage.detect.predict", "vantage.detect.tracking"} <= set(light)
    # None in sys.modules makes an import fail as that of a missing package does.
    extras = ["detectron2", "onnx", "safetensors", "timm", "torch", "torchvision", "transformers"]
    script = f"import sys; sys.modules.update(dict.fromkeys({extras})); import {', '.join(light)}"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("error", "remedy"),
    [
        (ModuleNotFoundError(name="detectron2.config"), "make env"),
        (ModuleNotFoundError(name="torch"), "pip install '.[train]'"),
        (ModuleNotFoundError(name="onnx"), "pip install '.[train]'"),
        (ModuleNotFoundError(name="transformers"), "pip install '.[hub]'"),
        (ImportError("libGL.so.1: cannot open shared object file", name="cv2"), "opencv-python-headless"),
    ],
)
def test_a_missing_package_is_one_line_that_says_how_to_get_it(capsys, error, remedy):
    assert run_command(Mock(side_effect=error)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert remedy in line


@pytest.mark.parametrize("error", [ModuleNotFoundError(name="vantage.typo"), ImportError("no such name", name="torch")])
def test_other_failed_imports_keep_their_traceback(error):
    with pytest.raises(ImportError):
        run_command(Mock(side_effect=error))


def build_wheel(folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


@pytest.mark.slow
def test_the_wheel_alone_runs_onnx_files_and_prepares_and_scores_data(tmp_path, coco):
    def run(program, *arguments, status=0):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run([f"env/bin/{program}", *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    subprocess.run([sys.executable, "-m", "venv", "env"], check=True)
    run("pip", "install", "--no-compile", build_wheel(tmp_path))
    run("python", "-c", "from importlib.util import find_spec as f; assert not (f('torch') or f('detectron2'))")

    boxes = [(900 + 4 * step, 500, 940 + 4 * step, 540) for step in range(6)]
    make_video("theirs.mp4", [picture((1280, 720), red=box) for box in boxes])
    said = run("ndft", "predict", colour_finder("yolo.onnx"), "theirs.mp4", "--track", "--scale", "5", "--output", "a")
    assert "1 distinct object (1 red)" in said and Path("a/theirs.mp4").exists()
    found = [one["bbox"] for one in json.loads(Path("a/detections.json").read_text())]
    assert np.array(found) == pytest.approx(np.array([[*box[:2], 40, 40] for box in boxes]), abs=2)

    ours, mosaic = ROOT / "tests/checkpoints/format-1.onnx", np.tile(scene(np.random.default_rng(0))[0], (8, 8, 1))
    save(Path("mosaic.png"), mosaic)
    make_video("ours.mp4", [mosaic] * 4)
    run("ndft", "predict", ours, "mosaic.png", "ours.mp4", "--track", "--threshold", "0.1", "--output", "b")
    assert Path("b/ours.mp4").exists() and len(Path("b/tracks.csv").read_text().splitlines()) > 64

    shutil.copytree(coco, "toys")
    run("ndft", "predict", ours, "toys/val", "--output", "c")
    assert "overall" in run("ndft", "score", "toys", "c")
    run("vantage", "check", "toys")
    run("vantage", "split", "toys", "--output", "lists")
    run("vantage", "render", "town", "--towns", "1", "--shots", "1", "--frames", "2", "--size", "96x64", "--video")
    run("vantage", "telemetry", video := next(Path("town").rglob("*.mp4")))
    run("vantage", "extract", video, "frames")
    assert "'.[train]'" in run("ndft", "train", "--config-file", "fast", "--dataset", "toys", status=2)


def installed(source):
    """The commands' folder, in a new environment that sees Detectron2 and the libraries, but not this checkout."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    libraries = Path(pytest.__file__).parents[1]  # named in a .pth file, its own .pth files are not read
    (next(Path("env").glob("lib/*/site-packages")) / "libraries.pth").write_text(str(libraries))
    flags = "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    subprocess.run(["env/bin/python", "-m", "pip", "install", *flags, source], check=True)
    where = subprocess.check_output(["env/bin/python", "-c", "import ndft; print(ndft.__file__)"], text=True)
    assert where.startswith(str(Path("env").resolve()))
    return Path("env/bin")


@pytest.mark.slow
def test_the_wheel_runs_both_demos_outside_the_checkout(tmp_path):
    commands = installed(build_wheel(tmp_path))
    subprocess.run([commands / "ndft", "demo", "--output", "a", *TINY_FAST], check=True)
    subprocess.run([commands / "viewseg", "demo", "--output", "b", *TINY_SEGMENTER], check=True)
    assert Path("a/comparison.html").exists() and Path("b/viewseg/report.html").exists()


@pytest.mark.slow
def test_a_git_url_installs_both_projects_with_their_presets(tmp_path):
    left_out = shutil.ignore_patterns(".*", "datasets", "output", "tests")
    shutil.copytree(ROOT, "source", ignore=left_out)
    for command in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm a"):
        subprocess.run(["git", *command.split()], cwd="source", check=True)
    commands = installed(f"git+{(tmp_path / 'source').as_uri()}")
    for program, preset in (("ndft", "light-rcnn"), ("viewseg", "street-only")):
        done = subprocess.run([commands / program, "train", "--config-file", "none"], capture_output=True, text=True)
        assert done.returncode == 2 and preset in done.stderr
