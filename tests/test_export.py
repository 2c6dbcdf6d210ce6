"""`ndft export` and `viewseg export`."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from toys import NARROW_RESNET, TINY_PAPER, make_climbs, options, save, scene

from ndft import export
from ndft.cli import main as ndft
from ndft.project import load_predictor
from viewseg.cli import main as viewseg
from viewseg.project import load_segmenter

ROOT = Path(__file__).resolve().parents[1]


def overall(path):
    return json.loads(Path(path, "results.json").read_text())["overall"]


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    assert ndft(["export", str(trained[1]), "--output", str(path)]) == 0
    return path


def test_an_export_scores_as_its_model_and_carries_no_path(trained, exported):
    data, run = trained
    assert ndft(["eval", str(exported), "--dataset", str(data), "OUTPUT_DIR", "scored"]) == 0
    assert overall("scored")["AP"] == pytest.approx(overall(run)["AP"], abs=0.1)
    assert ndft(["predict", str(exported), str(data / "val/val_0.png"), "--output", "out"]) == 0
    content = exported.read_bytes()
    assert str(data.parent).encode() not in content and str(ROOT).encode() not in content


def test_the_example_runs_an_export_with_onnx_runtime_alone(trained, exported):
    image = trained[0] / "val/val_0.png"
    boxes, scores, names = runpy.run_path(ROOT / "examples/onnx_runtime.py")["detect"](exported, image)
    predictor = load_predictor(trained[1])
    expected = predictor(image)[:2]
    assert np.allclose(boxes[:2], expected.pred_boxes.tensor, atol=0.01) and np.allclose(
        scores[:2], expected.scores, atol=1e-4
    )
    assert names[:2] == [predictor.classes[label] for label in expected.pred_classes]


@pytest.mark.parametrize(
    ("name", "stated", "zoom"),
    [
        ("0_130_60_0_00001.png", {}, 1),
        ("a.png", {"altitude_m": 70}, 2),
        ("a.png", {"altitude_m": 100, "hfov_deg": 40}, 1),
    ],
)
def test_the_example_resizes_as_predict_does(name, stated, zoom):
    model = onnx.load(ROOT / "tests/checkpoints/format-1.onnx")
    entry = next(entry for entry in model.metadata_props if entry.key == "config")
    config = json.loads(entry.value)
    config["INPUT"]["RANGING"] = {
        "ENABLED": True,
        "ALTITUDE_M": 100,
        "PITCH_DEG": -90,
        "FOCAL_PX": 160,
        "MAX_ZOOM": 2.5,
    }
    config["INPUT"] |= {"FRAME_SIZE": [96, 64]}
    entry.value = json.dumps(config)
    onnx.save(model, "ranged.onnx")
    save(Path(name), scene(np.random.default_rng(1))[0].repeat(zoom, 0).repeat(zoom, 1))
    boxes, scores, _ = runpy.run_path(ROOT / "examples/onnx_runtime.py")["detect"]("ranged.onnx", name, **stated)
    more = [f"--set={key}={value}" for key, value in stated.items()] + [f"--scale={1 / zoom}"]
    assert ndft(["predict", "ranged.onnx", name, "--output", "out", *more]) == 0
    best = json.loads(Path("out/detections.json").read_text())[0]
    assert best["score"] == pytest.approx(scores[0], abs=1e-4) and best["bbox"][:2] == pytest.approx(
        boxes[0, :2], abs=0.01
    )


def test_an_image_with_nothing_in_it_gives_no_boxes(exported):
    found = load_predictor(exported)(np.full((4, 4, 3), 90, np.uint8))
    assert len(found[found.scores > 0.5]) == 0


@pytest.mark.parametrize("int8", [False, True])
def test_the_graph_is_as_tensorrt_asks(trained, int8):
    assert ndft(["export", str(trained[1]), "--output", "model.onnx", "--size", "120x100", *["--int8"] * int8]) == 0
    graph = onnx.shape_inference.infer_shapes(onnx.load("model.onnx"), data_prop=True).graph
    shapes = {
        one.name: [side.dim_value for side in one.type.tensor_type.shape.dim] for one in (*graph.input, *graph.output)
    }
    assert shapes == {"image": [1, 3, 112, 128], "boxes": [1, 50, 4], "scores": [1, 50], "labels": [1, 50]}
    assert not {node.op_type for node in graph.node} & {"NonZero", "If", "Loop", "NonMaxSuppression"}
    constants = {one.name: onnx.numpy_helper.to_array(one) for one in graph.initializer}
    zeros = [constants[node.input[2]] for node in graph.node if "uantizeLinear" in node.op_type]
    assert bool(zeros) == int8 and all(zero.dtype == np.int8 and not zero.any() for zero in zeros)


def test_a_fixed_export_takes_larger_frames_in_views(trained, exported):
    image, boxes = scene(np.random.default_rng(1))
    found = load_predictor(exported).pipeline
    found.scale = 1
    sure = (every := found(np.tile(image, (3, 3, 1)))).xyxy[every.confidence > 0.4]
    wanted = [(x + 96 * column, y + 64 * row) for _, (x, y, _, _) in boxes for row in range(3) for column in range(3)]
    assert np.abs(sure[:, None, :2] - wanted).max(axis=2).min(axis=0).max() < 3


def test_int8_has_integer_weights_and_nearly_the_same_score(trained):
    data, run = trained
    assert ndft(["export", str(run), "--output", "small.onnx", "--int8", "--images", str(data / "train")]) == 0
    assert any(
        one.data_type == onnx.TensorProto.INT8 and len(one.dims) == 4
        for one in onnx.load("small.onnx").graph.initializer
    )
    assert ndft(["eval", "small.onnx", "--dataset", str(data), "OUTPUT_DIR", "scored"]) == 0
    assert overall("scored")["AP50"] == pytest.approx(overall(run)["AP50"], abs=3)


def test_an_export_that_holds_a_size_fails_its_check_and_replaces_nothing(coco, monkeypatch, capsys):
    forward = export._TwoStage.forward
    command = [
        "export",
        str(ROOT / "tests/checkpoints/format-1.pth"),
        "--output",
        "model.onnx",
        "--images",
        str(coco / "val"),
    ]

    def frozen(self, image, size):
        boxes, *rest = forward(self, image, size)
        return boxes * (size[0] / 64), *rest  # right only at the size of the trace

    assert ndft(command) == 0
    before = Path("model.onnx").read_bytes()
    monkeypatch.setattr(export._TwoStage, "forward", frozen)
    assert ndft(command) == 1
    assert "repeats only" in capsys.readouterr().err and Path("model.onnx").read_bytes() == before


def test_what_is_not_a_current_export_is_refused(trained, exported, capsys):
    Path("junk.onnx").write_text("junk")
    model = onnx.load(exported)
    next(entry for entry in model.metadata_props if entry.key == "vantage_format_version").value = "99"
    onnx.save(model, "future.onnx")
    for command, message in (
        (["predict", "junk.onnx", ".", "--output", "out"], "not an ONNX model"),
        (["predict", "future.onnx", ".", "--output", "out"], "Upgrade Vantage"),
        (["export", str(exported), "--output", "again.onnx"], "an export already"),
        (["export", str(trained[1]), "--output", "model.pth"], "must end in .onnx"),
        (["export", str(trained[1]), "--output", "model.onnx", "--size", "9x90000"], "--size must be"),
    ):
        assert ndft(command) == 2
        assert message in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["baseline", "FPN-baseline"])
def test_the_papers_detectors_export(coco, preset):
    more = options("MODEL.ROI_HEADS.SCORE_THRESH_TEST 0 DATASETS.TEST () OUTPUT_DIR run")
    assert ndft(["train", "--config-file", preset, "--dataset", str(coco), *TINY_PAPER, *NARROW_RESNET, *more]) == 0
    assert ndft(["export", "run", "--output", "model.onnx"]) == 0


@pytest.mark.parametrize("int8", [False, True])
def test_a_segmenters_export_scores_as_its_model(segmenter_run, int8):
    data, run = segmenter_run
    assert viewseg(["export", str(run), "--output", "model.onnx", *["--int8"] * int8]) == 0
    assert viewseg(["eval", "model.onnx", "--dataset", str(data), "OUTPUT_DIR", "scored"]) == 0
    assert overall("scored")["mIoU"] == pytest.approx(overall(run)["mIoU"], abs=2 if int8 else 0.01)


@pytest.mark.slow
def test_a_segnet_exports_even_when_its_training_set_is_gone(tmp_path):
    data = make_climbs(tmp_path / "data")
    tiny = options("MODEL.SEGNET.WIDTH 4 SOLVER.MAX_ITER 2 DATASETS.TEST () OUTPUT_DIR run")
    assert viewseg(["train", "--config-file", "paper", "--dataset", str(data), *tiny]) == 0
    shutil.rmtree(data)
    assert viewseg(["export", "run", "--output", "model.onnx", "--int8"]) == 2
    assert viewseg(["export", "run", "--output", "model.onnx"]) == 0
    assert load_segmenter("model.onnx")(np.zeros((45, 70, 3), np.uint8)).shape == (45, 70)
