import math

import pytest
import torch
from detectron2 import model_zoo
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage

from ndft.adversary import Adversary, HeadTrainer
from ndft.adversary.heads import HEADS, pyramid_pool
from ndft.adversary.memory import Recent, balanced_accuracy, tally
from ndft.adversary.objectives import OBJECTIVES


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_pyramid_holds_each_cells_maximum():
    features = torch.arange(16.0).view(1, 1, 4, 4)
    assert pyramid_pool(features, [2, 1]).tolist() == [[[5, 7, 13, 15, 15]]]


def test_padding_does_not_reach_the_pooled_features():
    features = torch.rand(2, 3, 5, 6)
    padded = torch.nn.functional.pad(features, (0, 4, 0, 3), value=99)
    assert torch.equal(pyramid_pool(padded, [3, 2], [(5, 6), (5, 6)]), pyramid_pool(features, [3, 2]))


@pytest.mark.parametrize(("channels", "width"), [(8, 32), (32, 32), (16, 8)])
@pytest.mark.parametrize("kind", HEADS)
def test_a_head_judges_each_frame_alone(kind, channels, width):
    head = HEADS[kind](channels, 3, [4, 2, 1], width)
    pooled = torch.randn(5, channels, 21)
    assert torch.allclose(head(pooled)[:1], head(pooled[:1]), atol=1e-5)


def test_objectives_match_hand_worked_values_and_gradients():
    """p = (0.75, 0.25) for a frame of class 0 and for a frame whose class is unknown."""
    entropy = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    expected = {
        "entropy": (math.log(2) - entropy, [0.75 * (math.log(0.75) + entropy) / 2] * 2),
        "auxiliary": (-math.log(0.75) / 2, [-0.125, 0]),
        "reversal": (-math.log(0.75) / 2, [0.125, 0]),
    }
    for name, (value, gradient) in expected.items():
        logits = torch.tensor([[math.log(3), 0.0]] * 2, requires_grad=True)
        loss = OBJECTIVES[name](logits, torch.tensor([0, -1]))
        loss.backward()
        assert loss.item() == pytest.approx(value, abs=1e-6), name
        assert logits.grad[:, 0].tolist() == pytest.approx(gradient, abs=1e-6), name


def test_always_guessing_the_common_class_scores_chance():
    labels = torch.tensor([0] * 9 + [1, -1])
    assert balanced_accuracy(tally(labels, torch.zeros(11, dtype=torch.long), 2)) == 0.5


def test_the_queue_keeps_the_latest_rows():
    queue = Recent(4)
    for start in (0, 3):
        queue.push(torch.arange(start, start + 3))
    assert sorted(queue.columns()[0].tolist()) == [2, 3, 4, 5]
    assert queue.latest(3)[0].tolist() == [3, 4, 5]


def shown(labels):
    adversary = Adversary(4, {"light": 2}, {"light": 1.0}, width=32)
    features = torch.randn(len(labels), 4, 4, 4)
    features[:, 0] += 3 * labels[:, None, None]
    adversary(features, labels[:, None])
    return adversary, HeadTrainer(adversary)


def test_heads_learn_a_rare_class_and_forget_it_at_a_restart():
    adversary, trainer = shown((torch.arange(200) % 10 == 0).long())
    for _ in range(40):
        trainer.step()
    assert trainer.weakest_accuracy() > 0.9
    pooled, _ = adversary.queue.columns()
    trainer.restart()
    assert not trainer.optimizer.state and not len(adversary.queue)
    assert (adversary.heads[0](pooled).softmax(dim=-1) - 0.5).abs().max() < 0.15


def test_replay_moves_the_adversary_a_hundredth_of_the_way():
    adversary, trainer = shown(torch.arange(8) % 2)
    before = adversary.heads[0].linear.weight.clone()
    trainer.step(beta=0.99)
    expected = 0.99 * before + 0.01 * trainer.heads[0].linear.weight
    assert torch.allclose(adversary.heads[0].linear.weight, expected, atol=1e-8)
    assert not torch.equal(adversary.heads[0].linear.weight, before)


def test_without_any_label_a_head_stays_as_it_is_and_does_not_hold_the_gate():
    adversary, trainer = shown(torch.full((8,), -1))
    before = adversary.heads[0].linear.weight.clone()
    assert trainer.step() == 0
    assert trainer.weakest_accuracy() == 1
    assert torch.equal(adversary.heads[0].linear.weight, before)


def test_the_adversary_plugs_into_retinanet():
    cfg = model_zoo.get_config("COCO-Detection/retinanet_R_50_FPN_1x.yaml")
    cfg.merge_from_list(["MODEL.DEVICE", "cpu", "MODEL.RETINANET.NUM_CLASSES", 1, "MODEL.RESNETS.NORM", "GN"])
    model = build_model(cfg)
    target = Instances((64, 64), gt_boxes=Boxes(torch.tensor([[8.0, 8, 48, 48]])), gt_classes=torch.tensor([0]))
    batch = [{"image": 255 * torch.rand(3, 64, 64), "instances": target} for _ in range(2)]
    labels = torch.tensor([[0], [1]])

    adversary = Adversary(256, classes={"weather": 2}, gamma={"weather": 0.01})
    heads = HeadTrainer(adversary)
    features = {}
    model.backbone.register_forward_hook(lambda module, images, output: features.update(output))
    with EventStorage():
        losses = model(batch) | adversary(features["p4"], labels)
    (gradient,) = torch.autograd.grad(losses["loss_nuisance_weather"], model.backbone.fpn_output4.weight)
    first = heads.step()

    assert set(losses) == {"loss_cls", "loss_box_reg", "loss_nuisance_weather"}
    assert gradient.abs().sum() > 0
    assert [heads.step() for _ in range(10)][-1] < first / 2
