import numpy as np
import pytest
import torch
from detectron2.layers import ROIAlign
from detectron2.modeling import FPN
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage
from toys import NARROW_RESNET, TINY_FAST, TINY_PAPER, options

from ndft.modeling.ignoring import IGNORE
from ndft.modeling.light_roi_heads import GridPooler
from vantage.errors import InputError
from vantage.models.folding import folded
from vantage.models.timm_backbone import TimmBackbone

PAPER = [*TINY_PAPER, *NARROW_RESNET]
FAMILIES = [("A+V+W", PAPER), ("FPN", PAPER), ("light-rcnn", TINY_FAST)]


def boxes(*rows):
    return Boxes(torch.tensor(rows, dtype=torch.float32))


def targets():
    """An ignore region over the left half, with an object inside it."""
    return Instances((64, 128), gt_boxes=boxes([0, 0, 64, 64], [8, 8, 24, 24]), gt_classes=torch.tensor([IGNORE, 1]))


@pytest.mark.parametrize(("preset", "base"), FAMILIES)
def test_anchors_in_an_ignore_region_are_neither_object_nor_background(prepare, preset, base):
    rpn = prepare("MODEL.RPN.POSITIVES_PER_OBJECT 1", preset=preset, base=base).model.proposal_generator
    anchors = boxes([0, 0, 64, 64], [40, 40, 56, 56], [8, 8, 24, 24], [90, 10, 106, 26], [60, 10, 76, 26])
    (labels,), (matches,) = rpn.label_and_sample_anchors([anchors], [targets()])
    assert labels.tolist() == [-1, -1, 1, 0, 0]
    assert matches[2].tolist() == [8, 8, 24, 24]


@pytest.mark.parametrize(("preset", "base"), FAMILIES)
def test_proposals_in_an_ignore_region_are_neither_object_nor_background(prepare, preset, base):
    heads = prepare("MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE 64", preset=preset, base=base).model.roi_heads
    proposed = boxes([0, 0, 64, 64], [40, 40, 56, 56], [9, 9, 24, 24], [90, 10, 106, 26])
    with EventStorage():
        (sampled,) = heads.label_and_sample_proposals(
            [Instances((64, 128), proposal_boxes=proposed, objectness_logits=torch.zeros(4))], [targets()]
        )
    lefts = sampled.proposal_boxes.tensor[:, 0].tolist()
    assert dict(zip(lefts, sampled.gt_classes.tolist(), strict=True)) == {8: 1, 9: 1, 90: 2}


@pytest.mark.parametrize(("preset", "base"), FAMILIES)
@pytest.mark.parametrize("rows", [slice(0, 0), slice(0, 1)], ids=["empty", "ignored"])
def test_frames_without_objects_train(prepare, preset, base, rows):
    model = prepare(preset=preset, base=base).model
    with EventStorage():
        losses = model(
            [{"image": torch.rand(3, 64, w), "instances": targets()[rows], "nuisances": [0, -1, 1]} for w in (128, 64)]
        )
    sum(losses.values()).backward()
    assert all(loss.isfinite() and loss >= 0 for loss in losses.values())


def test_inference_never_runs_the_heads(prepare):
    model = prepare().model.eval()
    calls = []
    for module in model.adversary.modules():
        module.register_forward_hook(lambda *_: calls.append(1))
    assert "instances" in model([{"image": torch.rand(3, 64, 64)}])[0]
    assert not calls


def test_grid_pooling_without_context_is_roi_align():
    features = torch.rand(2, 3, 16, 20)
    wanted = [boxes([8, 6, 40, 30], [20.5, 10, 31, 50]), boxes([30, 30, 70, 55])]
    rois = torch.cat([torch.tensor([[0.0], [0], [1]]), Boxes.cat(wanted).tensor], dim=1)
    assert torch.allclose(GridPooler(7, [4], 1.0)([features], wanted), ROIAlign(7, 0.25, 1)(features, rois), atol=1e-5)


@pytest.mark.parametrize(
    "name", ["resnet18", "mobilenetv3_small_050", "convnext_atto", "test_vit", "swin_tiny_patch4_window7_224"]
)
def test_timm_backbones_give_the_strides_and_channels_that_they_state(name):
    backbone = TimmBackbone(name, ["res2", "res3", "res4"], freeze_at=2)
    features = backbone(torch.rand(1, 3, 96, 160))
    for feature, shape in backbone.output_shape().items():
        assert features[feature].shape == (1, shape.channels, 96 // shape.stride, 160 // shape.stride)
    assert features["res4"].requires_grad
    assert features["res2"].requires_grad == (name == "test_vit")  # a ViT has no stage of stride 4 to freeze


def test_a_misspelt_timm_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean resnet18"):
        TimmBackbone("resnet_18", ["res4"])


def test_a_timm_backbone_trains_without_a_pyramid(prepare):
    c4 = options(
        "MODEL.BACKBONE.NAME build_timm_backbone MODEL.TIMM.NAME test_resnet MODEL.ROI_HEADS.NAME IgnoringROIHeads "
        "MODEL.ROI_BOX_HEAD.NAME FastRCNNConvFCHead MODEL.ROI_BOX_HEAD.NUM_FC 1 MODEL.ROI_BOX_HEAD.FC_DIM 16"
    )
    trainer = prepare(preset="A+V+W", base=[*TINY_PAPER, *c4])
    trainer.train()
    assert np.isfinite(trainer.storage.latest()["loss_nuisance_view"][0])


@pytest.mark.parametrize("name", ["resnet18", "resnet26d", "resnetv2_50", "efficientnet_b0", "densenet121"])
def test_folding_the_norms_changes_no_feature(name):
    torch.manual_seed(0)
    backbone = FPN(TimmBackbone(name, ["res2", "res3"]), ["res2", "res3"], 8, "BN")
    for norm in (module for module in backbone.modules() if isinstance(module, torch.nn.BatchNorm2d)):
        for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            tensor.data.uniform_(0.5, 1.5)
    image, quick = torch.rand(1, 3, 32, 32), folded(backbone)
    assert backbone.training
    assert torch.allclose(quick(image)["p2"], backbone.eval()(image)["p2"], rtol=1e-3, atol=1e-3)
    if name == "resnet18":
        assert not [module for module in quick.modules() if isinstance(module, torch.nn.BatchNorm2d)]
