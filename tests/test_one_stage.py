"""The one-stage detector: its loss, its step, and what it makes of being told the scale."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from detectron2.modeling import build_model
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map
from torchvision.ops import box_iou, generalized_box_iou
from toys import TINY_FAST, Blobs, make_heights, options, save

from ndft.cli import main as ndft
from ndft.modeling.dense_loss import dense_losses, nearest_anchors, overlaps
from vantage.detect import Pipeline, load_detector
from vantage.detect.candidates import Selection
from vantage.detect.predict import predict
from vantage.detect.spec import GPU_BATCH_PX
from vantage.errors import InputError
from vantage.footage.arguments import Footage
from vantage.geometry.ranging import Ranging
from vantage.media.images import read_image
from vantage.models.narrowing import imitate
from vantage.models.timm_backbone import TimmBackbone

ANCHORS = torch.tensor([[x, 8.0, 16] for x in (8, 24, 40, 56, 72)])


def test_overlaps_are_torchvisions():
    corners = torch.rand(2, 50, 2, 2, generator=torch.Generator().manual_seed(0)).cumsum(dim=2).flatten(2) * 40
    iou, generalised = overlaps(*corners)
    assert torch.allclose(iou, box_iou(*corners).diagonal(), atol=1e-4)
    assert torch.allclose(generalised, generalized_box_iou(*corners).diagonal(), atol=1e-4)


def test_objects_take_their_nearest_anchors_and_padding_takes_none():
    boxes = torch.tensor([[4.0, 0, 20, 16], [18, 0, 34, 16], [64, 0, 80, 16]])
    is_taken, owners = nearest_anchors(ANCHORS, boxes, torch.tensor([True, True, False]), 2)
    assert is_taken.tolist() == [True, True, True, False, False] and owners[:3].tolist() == [0, 1, 1]


def test_anchors_in_an_ignore_region_are_neither_object_nor_background():
    logits, predicted = torch.zeros(1, 5, 2, requires_grad=True), torch.tensor([0.0, 0, 16, 16]).expand(1, 5, 4)
    boxes = torch.tensor([[[0.0, 0, 16, 16], [0, 0, 48, 16], [0, 0, 0, 0]]])
    losses = dense_losses(ANCHORS, predicted, logits, boxes, torch.tensor([[1, -1, -1]]), 1)
    losses["loss_cls"].backward()
    assert logits.grad.sign()[0].tolist() == [[1, -1], [0, 0], [0, 0], [1, 1], [1, 1]]
    assert losses["loss_box_reg"] == pytest.approx(0, abs=1e-5)


def test_a_kept_box_is_the_mean_of_those_that_nearly_match_it():
    boxes = np.array([[0, 0, 20, 20], [2, 0, 22, 20], [1, 0, 21, 20], [50, 0, 70, 20], [90, 0, 99, 9]], np.float32)
    scores, labels = np.array([0.8, 0.4, 0.7, 0.3, 0.01], np.float32), np.array([0, 0, 1, 0, 0])
    kept, scores, labels = Selection(0.05, 0.5, 5, 9).of_image(boxes, scores, labels)
    assert kept[:, 0] == pytest.approx([2 / 3, 1, 50]) and labels.tolist() == [0, 1, 0]
    assert scores == pytest.approx([0.8, 0.7, 0.3])


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.count += 1
        assert "lift_fresh" not in str(function), "a tensor made from Python's numbers is a copy from the host"
        return function(*arguments, **keywords or {})


def test_a_step_runs_on_tensors_without_values_in_as_many_operations_for_any_batch_size(prepare):
    """Fake tensors refuse all that makes the host wait: reading a value, or a shape that depends on one."""
    counts = []
    for size in (2, 6):
        trainer = prepare("NDFT.WARMUP_FRACTION 0 NDFT.HEAD_STEPS 1", SOLVER__IMS_PER_BATCH=size)
        trainer.train()
        (batch,) = trainer.examples(1, range(1))
        trainer.heads.optimizer.step = lambda: None  # on a CPU, PyTorch's Adam reads its own count of steps
        with FakeTensorMode(allow_non_fake_inputs=True) as mode, Operations() as operations:
            names, losses = trainer._backward(tree_map(mode.from_tensor, batch), adversarial=True)
            trainer.heads.descend(0.9)
            matrices = [one for one, state in trainer.optimizer.state.items() if "momentum" in state]
            trainer.optimizer._step_matrices(matrices, torch.zeros(()), 0.05)
        assert "loss_nuisance_weather" in names and len(losses) == len(names)
        counts.append(operations.count)
    assert counts[0] == counts[1] > 100


@pytest.mark.parametrize("name", ["resnet18", "resnet26d"])
def test_a_narrowed_resnet_repeats_the_whole_one_where_half_its_channels_are_dead(name):
    torch.manual_seed(0)
    whole, narrow = (TimmBackbone(name, ["res3"], blocks=[1, 1], width=width) for width in (1, 0.5))
    for norm in (one for one in whole.modules() if isinstance(one, torch.nn.BatchNorm2d)):
        norm.weight.data.uniform_(0.5, 1)[::2], norm.momentum = 0, 1
    images, others = torch.randn(2, 40, 3, 64, 64)
    whole(images)  # sets the norms' statistics, so that every other channel is alive
    imitate(narrow.timm, whole.timm, images)
    wanted = whole(others)["res3"][:, 1::2]
    assert narrow.output_shape()["res3"].channels == wanted.shape[1]
    assert (narrow(others)["res3"] - wanted).square().mean() < 0.02 * wanted.var()


@pytest.mark.parametrize(
    "text",
    [
        "MODEL.TIMM.NAME mobilenetv3_small_050",
        "MODEL.RPN.IN_FEATURES [p3,p4,p5] MODEL.FPN.IN_FEATURES [res3,res4,res5] "
        "MODEL.TIMM.OUT_FEATURES [res3,res4,res5] INPUT.OBJECT_CROP.SIZE 70",
        "INPUT.RANGING.ENABLED False INPUT.SCALE 0.3 MODEL.DENSE_HEAD.NUM_CONV 0",
    ],
)
def test_other_backbones_levels_and_scales_train_and_take_any_image(prepare, tmp_path, text):
    trainer = prepare(f"SOLVER.MAX_ITER 2 {text}", "fast", make_heights(tmp_path / "data", 8, 4))
    trainer.train()
    assert np.isfinite(trainer.model.eval().detect(np.zeros((2, 45, 71, 3), np.uint8), None).boxes).all()


@pytest.mark.parametrize(
    ("preset", "text", "message"),
    [
        ("fast", "INPUT.OBJECT_CROP.ENABLED False", "light-rcnn"),
        ("light-rcnn", "INPUT.AUGMENT.LIGHT 1", "one-stage"),
        ("fast", "INPUT.RANGING.TOLD [scales]", "scale"),
        ("fast", "INPUT.RANGING.SPAN [2,3]", "SPAN"),
        ("fast", "INPUT.RANGING.SPAN [a,b]", "SPAN"),
        ("fast", "INPUT.AUGMENT.STRETCH 0.5", "STRETCH"),
        ("fast", "MODEL.TIMM.WIDTH 2", "WIDTH"),
        ("fast", "MODEL.ANCHOR_GENERATOR.SIZES [[8,16]]", "one size for each"),
    ],
)
def test_settings_that_cannot_work_are_named(prepare, preset, text, message):
    with pytest.raises(InputError, match=message):
        prepare(text, preset)


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    root = tmp_path_factory.mktemp("told")
    data = make_heights(root / "data")
    more = options("SOLVER.MAX_ITER 350 SOLVER.BASE_LR 0.006 SOLVER.IMS_PER_BATCH 6 INPUT.OBJECT_CROP.SIZE 64")
    run = options(OUTPUT_DIR=root / "run")
    assert ndft(["train", "--config-file", "fast", "--dataset", str(data), *TINY_FAST, *more, *run]) == 0
    return data, root / "run"


@pytest.mark.parametrize("exported", [False, True])
def test_the_told_height_decides_between_a_near_small_object_and_a_far_large_one(told, exported):
    data, model = told
    if exported:
        assert ndft(["export", str(model), "--output", "model.onnx"]) == 0
        model = "model.onnx"
    detector, image = load_detector(model, scale=1), data / "val/0.png"  # 20 pixels
    found = [detector(image, {"altitude_m": altitude, "pitch_deg": -90}) for altitude in (30, 60)]
    assert [one.data["class_name"][0] for one in found] == ["small", "large"]
    assert found[0].xyxy[0] == pytest.approx(found[1].xyxy[0], abs=2)


@pytest.mark.parametrize("known", [{"altitude_m": 35, "pitch_deg": -70}, {"altitude_m": 15}, {}])
def test_the_example_tells_an_export_what_predict_does(told, known):
    assert ndft(["export", str(told[1]), "--output", "model.onnx"]) == 0
    example, image = runpy.run_path(Path(__file__).parents[1] / "examples/onnx_runtime.py"), told[0] / "val/0.png"
    boxes, scores, _ = example["detect"]("model.onnx", image, **known)
    found = load_detector("model.onnx", scale=1)(image, known)
    assert boxes[0] == pytest.approx(found.xyxy[0], abs=0.05) and scores[0] == pytest.approx(
        found.confidence[0], abs=2e-3
    )


def test_it_takes_and_gives_detectron2s_types(told):
    detector, image = load_detector(told[1], scale=1), read_image(told[0] / "val/1.png")
    model = build_model(detector.detector.cfg).eval()
    model.load_state_dict(torch.load(told[1] / "model_final.pth")["model"])
    (result,) = model([{"image": torch.tensor(image).permute(2, 0, 1), "height": 192, "width": 256}])
    assert result["instances"].pred_boxes.tensor[0] / 2 == pytest.approx(detector(image).xyxy[0], abs=0.01)


def test_a_large_view_may_hold_more_objects_than_a_small_one(told):
    detector, image = load_detector(told[1], scale=1), np.tile(read_image(told[0] / "val/1.png"), (12, 12, 1))
    assert len(detector(image[:960, :1024])) <= 50 < len(detector(image))


class Listener(Blobs):
    def __call__(self, images, told=None):
        self.told = told
        return super().__call__(images)


@pytest.mark.parametrize(
    ("conditions", "scale", "width", "heard"),
    [
        ({"altitude_m": 100, "pitch_deg": -90}, 1, 320, [1, np.log(0.5), 1, 0]),
        ({"altitude_m": 200}, 1, 640, [1, np.log(0.5), 0, 0]),
        ({"altitude_m": 12.5, "pitch_deg": -30}, 1, 320, [1, np.log(2), 1, 0.866]),
        ({"altitude_m": 50, "pitch_deg": -90}, 0.5, 160, [1, 0, 1, 0]),
        ({"pitch_deg": -90}, 1, 320, [0, 0, 1, 0]),
        ({}, 1, 320, [0, 0, 0, 0]),
    ],
)
def test_the_pipeline_resizes_only_into_the_trained_range_and_tells_the_rest(conditions, scale, width, heard):
    detector = Listener(is_told=True, ranging=Ranging(50, -90, span=(0.5, 2)))
    Pipeline(detector, scale)(np.zeros((240, 320, 3), np.uint8), conditions)
    assert detector.batches == [(1, width * 3 // 4, width)]
    assert detector.told[0] == pytest.approx(np.tile(heard, (-(-width * 3 // 64), 1)), abs=1e-3)


def test_objects_too_large_for_the_network_come_from_a_coarser_view():
    image = np.zeros((240, 320, 3), np.uint8)
    image[10:20, 10:20] = image[50:200, 100:250] = 255
    found = [len(Pipeline(Blobs(misses_large=wanted), 1)(image)) for wanted in (False, True)]
    assert found == [1, 2]


def test_frames_in_batches_give_what_they_give_one_by_one(tmp_path):
    for index in range(9):
        image = np.zeros((240, 320 + 16 * (index == 4), 3), np.uint8)
        image[20:40, 10 * index : 10 * index + 20] = 255
        save(tmp_path / f"in/{index}.png", image)
    (tmp_path / "in/2.png").write_bytes((tmp_path / "in/2.png").read_bytes()[:90])
    single, batched = Blobs(), Blobs(batch_px=GPU_BATCH_PX)
    for name, detector in (("a", single), ("b", batched)):
        outcome = predict(Pipeline(detector, 1), Footage([tmp_path / "in"], Path(name), drawn=False))
        assert [path.name for path in outcome.run.skipped] == ["2.png"]
    assert batched.batches == [(7, 240, 320), (1, 240, 336)] and len(single.batches) == 8
    found = [json.loads(Path(name, "detections.json").read_text()) for name in "ab"]
    assert found[0] == found[1] and len(found[0]) == 8
