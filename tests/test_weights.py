import os
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.modeling import GeneralizedRCNN, build_model
from toys import NARROW_RESNET, TINY_PAPER, options, scene

from ndft.cli import main
from ndft.project import NDFT, load_predictor
from vantage.detect import ModelSpec
from vantage.errors import InputError
from vantage.media.images import rescale
from vantage.models.checkpoint import read_checkpoint
from vantage.models.inputs import to_tensor
from vantage.models.jobs import Job
from vantage.models.timm_backbone import TimmBackbone

PAPER = [*TINY_PAPER, *NARROW_RESNET]


def for_inference(cfg, image):
    return {
        "image": to_tensor(rescale(image, ModelSpec.from_config(cfg).own_scale(image.shape[1::-1])), cfg.INPUT.FORMAT),
        "height": len(image),
        "width": image.shape[1],
    }


def stock_model(cfg):
    cfg = cfg.clone()
    cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.PROPOSAL_GENERATOR.NAME = "GeneralizedRCNN", "RPN"
    cfg.MODEL.ROI_HEADS.NAME = "Res5ROIHeads" if "Res5" in cfg.MODEL.ROI_HEADS.NAME else "StandardROIHeads"
    model = build_model(cfg)
    assert type(model) is GeneralizedRCNN
    return model.eval()


@pytest.mark.parametrize("preset", ["A+V+W", "FPN"])
def test_a_paper_checkpoint_gives_the_same_boxes_in_stock_detectron2(coco, preset):
    assert main(["train", "--config-file", preset, "--dataset", str(coco), *PAPER, "OUTPUT_DIR", "run"]) == 0
    ours = load_predictor("run", "cpu")
    stock = stock_model(ours.pipeline.detector.cfg)
    DetectionCheckpointer(stock).load("run/model_final.pth")
    assert stock.state_dict().keys() == torch.load("run/model_final.pth")["model"].keys()
    assert ours.pipeline.detector.model.adversary is None

    image, _ = scene(np.random.default_rng(0))
    with torch.no_grad():
        expected = stock([for_inference(ours.pipeline.detector.cfg, image)])[0]["instances"]
    found = ours(image)
    assert len(found) == len(expected) > 0
    assert torch.allclose(found.pred_boxes.tensor, expected.pred_boxes.tensor, atol=1e-2)
    assert torch.allclose(found.scores, expected.scores, atol=1e-4)


@pytest.mark.parametrize("form", ["pth", "pkl"])
def test_a_stock_checkpoint_starts_the_detector_with_new_class_layers(prepare, tmp_path, form):
    cfg = prepare(preset="A+V+W", base=PAPER).cfg
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = 80
    stock = stock_model(cfg)
    DetectionCheckpointer(stock, str(tmp_path)).save("stock")
    arrays = {name: tensor.numpy() for name, tensor in stock.state_dict().items()}
    (tmp_path / "stock.pkl").write_bytes(pickle.dumps({"model": arrays, "__author__": "Detectron2 Model Zoo"}, 2))

    trainer = prepare(preset="A+V+W", base=PAPER, MODEL__WEIGHTS=f"stock.{form}")
    ours = trainer.model.state_dict()
    differing = {
        name.rsplit(".", 2)[1] for name, tensor in stock.state_dict().items() if not torch.equal(ours[name], tensor)
    }
    assert differing == {"cls_score", "bbox_pred"}
    assert trainer.cfg.INPUT.FORMAT == "BGR"


def test_timms_resnet_computes_the_same_features_inside_detectron2s(prepare):
    source = timm.create_model("resnet50", zero_init_last=False)
    for _ in range(3):  # so that the normalisation statistics matter
        source(torch.randn(4, 3, 32, 32))
    safetensors.torch.save_file(source.state_dict(), "model.safetensors")
    trainer = prepare("MODEL.RESNETS.DEPTH 50", preset="baseline", base=TINY_PAPER, MODEL__WEIGHTS="model.safetensors")

    image, _ = scene(np.random.default_rng(0))
    mean, std = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
    model = trainer.model.eval()
    with torch.no_grad():
        expected = source.eval().forward_features(((torch.tensor(image) / 255 - mean) / std).permute(2, 0, 1)[None])
        res4 = model.backbone(model.preprocess_image([for_inference(trainer.cfg, image)]).tensor)["res4"]
        assert torch.allclose(model.roi_heads.res5(res4), expected, rtol=1e-3, atol=1e-3 * expected.max())


def test_a_downloaded_timm_file_starts_a_timm_backbone(prepare):
    source = timm.create_model("test_resnet")
    torch.save(source.state_dict(), "classifier.pth")
    backbone = prepare("MODEL.TIMM.WIDTH 1", MODEL__WEIGHTS="classifier.pth").model.backbone.bottom_up.timm
    assert torch.equal(backbone.layer3[0].conv1.weight, source.layer3[0].conv1.weight)
    with pytest.raises(InputError, match="does not hold the weights of resnet18"):
        prepare("MODEL.TIMM.NAME resnet18", MODEL__WEIGHTS="classifier.pth")


def test_detectron2s_caffe2_imagenet_weights_load(prepare, tmp_path):
    reference = prepare(preset="baseline", base=PAPER).model.state_dict()
    renames = [
        (r"^(backbone|roi_heads)\.", ""),
        (r"^stem\.conv1\.norm", "res_conv1_bn"),
        (r"^stem\.", ""),
        *((rf"\.conv{n}", f"_branch2{letter}") for n, letter in zip("123", "abc", strict=True)),
        (r"\.shortcut", "_branch1"),
        (r"\.norm", "_bn"),
        (r"bn\.weight", "bn_s"),
        (r"\.weight", "_w"),
        (r"\.bias", "_b"),
        (r"\.", "_"),
    ]
    blobs, names = {}, {}
    for name, tensor in reference.items():
        if name.startswith(("backbone", "roi_heads.res5")) and "running" not in name:
            names[name] = name
            for pattern, replacement in renames:
                names[name] = re.sub(pattern, replacement, names[name])
            blobs[names[name]] = np.random.default_rng(len(blobs)).random(tensor.shape, dtype=np.float32)
    (tmp_path / "R-50.pkl").write_bytes(pickle.dumps(blobs, 2))
    trainer = prepare(preset="baseline", base=PAPER, MODEL__WEIGHTS="R-50.pkl")
    loaded = trainer.model.state_dict()
    assert all(np.array_equal(loaded[name], blobs[blob]) for name, blob in names.items())
    assert (trainer.cfg.INPUT.FORMAT, trainer.cfg.MODEL.RESNETS.STRIDE_IN_1X1) == ("BGR", True)


@pytest.mark.parametrize(
    ("saved", "configured", "message"),
    [
        ("", "MODEL.RESNETS.DEPTH 101", r"does not fit.*no backbone\.res4\.6"),
        ("MODEL.RESNETS.DEPTH 101", "", "deeper network"),
        ("", "MODEL.RESNETS.WIDTH_PER_GROUP 8", r"does not fit.*is \[4, 8, 1, 1\], not \[8, 8, 1, 1\]"),
    ],
)
def test_weights_that_do_not_fit_are_refused(prepare, saved, configured, message):
    torch.save({"model": prepare(saved, preset="baseline", base=PAPER).model.state_dict()}, "other.pth")
    with pytest.raises(InputError, match=message):
        prepare(configured, preset="baseline", base=PAPER, MODEL__WEIGHTS="other.pth")


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("name", ["weights.pkl", "weights.pth"])
def test_a_checkpoint_runs_no_code(tmp_path, name):
    (tmp_path / "weights.pkl").write_bytes(pickle.dumps({"model": Payload()}))
    torch.save({"model": Payload()}, "weights.pth")
    with pytest.raises(InputError, match="more than tensors"):
        read_checkpoint(name)
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_is_refused():
    torch.save({"format_version": 99, "model": {}}, "new.pth")
    with pytest.raises(InputError, match="format version 99"):
        read_checkpoint("new.pth")


def test_transfer_changes_only_the_class_and_box_layers(prepare, trained):
    _, run = trained
    merged = options("DATASETS.CLASSES.thing [square,bar] MODEL.TRAINABLE head.outputs", MODEL__WEIGHTS=run)
    trainer = prepare(" ".join(merged), preset="fast-baseline")
    trainer.train()
    before = read_checkpoint(run).weights
    changed = {name for name, tensor in NDFT().weights(trainer.model).items() if not torch.equal(before[name], tensor)}
    assert changed == {f"head.outputs.{level}.{part}" for level in range(3) for part in ("weight", "bias")}


def test_a_checkpoint_does_not_take_newer_keys_from_a_preset():
    saved = read_checkpoint(Path(__file__).parent / "checkpoints" / "format-1.pth")
    cfg = NDFT().load_config(Job("fast"), saved)
    assert "BLOCKS" not in saved.config["MODEL"]["TIMM"]
    assert (cfg.MODEL.TIMM.BLOCKS, cfg.INPUT.RANGING.ENABLED) == ([], False)


def test_a_shortened_resnet_keeps_its_first_blocks_and_its_frozen_statistics():
    backbone = TimmBackbone("resnet18", ["res4"], freeze_at=2, blocks=[1, 2, 1], freeze_statistics=True).train()
    assert [len(backbone.timm[f"layer{stage}"]) for stage in (1, 2, 3)] == [1, 2, 1]
    backbone(torch.rand(2, 3, 32, 32))
    assert not backbone.timm["bn1"].running_mean.any() and backbone.timm["layer2"][0].bn1.running_mean.any()
    with pytest.raises(InputError, match="BLOCKS"):
        TimmBackbone("resnet18", ["res4"], blocks=[0])
