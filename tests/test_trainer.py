import copy

import numpy as np
import pytest
import torch
from detectron2.engine.hooks import CallbackHook
from toys import make_coco, options, scene, write

from ndft.adversary.heads import pyramid_pool
from ndft.config import default_config
from ndft.examples import for_inference
from ndft.project import NDFT
from ndft.trainer import plan_phases
from vantage.engine.config import merge_options
from vantage.errors import DivergedError


def detector(trainer):
    return copy.deepcopy(NDFT().weights(trainer.model))


def heads(trainer):
    return copy.deepcopy(trainer.model.adversary.state_dict() | trainer.heads.heads.state_dict(prefix="own."))


def same(a, b):
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


def test_phases_follow_algorithm_1():
    cfg = default_config()
    merge_options(cfg, options("SOLVER.MAX_ITER 5000 NDFT.GAMMA.view 0.01"))
    assert [(phase.name, phase.steps) for phase in plan_phases(cfg)] == [
        ("detector", 2500),
        *[("heads", 250), ("adversarial", 1000)] * 2,
        ("heads", 250),
        ("adversarial", 500),
    ]


@pytest.mark.parametrize("objective", ["entropy", "reversal", "auxiliary"])
@pytest.mark.parametrize("schedule", ["monitor", "replay"])
def test_each_step_leaves_the_other_side_bit_identical(prepare, schedule, objective):
    trainer = prepare(
        "NDFT.RESTART_PERIOD 3 NDFT.MONITOR.MAX_STEPS 2", NDFT__SCHEDULE=schedule, NDFT__OBJECTIVE=objective
    )
    changes = set()

    def watch(owner, name):
        original = getattr(owner, name)

        def watched(*args, **kwargs):
            before = detector(trainer), heads(trainer)
            result = original(*args, **kwargs)
            changes.add((name, not same(before[0], detector(trainer)), not same(before[1], heads(trainer))))
            return result

        setattr(owner, name, watched)

    for owner, name in [(trainer, "descend"), (trainer.model, "show_adversary"), (trainer.heads, "step")]:
        watch(owner, name)
    watch(trainer.heads, "restart")
    trainer.train()
    assert changes == {  # (call, the detector changed, the heads changed)
        ("descend", True, False),
        ("show_adversary", False, False),
        ("step", False, True),
        ("restart", False, True),
    }


def test_gamma_zero_gives_the_plain_detectors_gradients_at_every_step(prepare):
    def gradients(trainer):
        seen = []
        trainer.optimizer.register_step_pre_hook(
            lambda *_: seen.append(
                {n: p.grad.clone() for n, p in trainer.model.named_parameters() if p.grad is not None}
            )
        )
        trainer.train()
        return seen

    plain = gradients(prepare(preset="fast-baseline"))
    watching = prepare("NDFT.GAMMA.altitude 0 NDFT.GAMMA.view 0 NDFT.GAMMA.weather 0")
    assert len(watching.model.adversary.heads) == 3
    assert [same(a, b) for a, b in zip(plain, gradients(watching), strict=True)] == [True] * 8
    # With γ > 0 only the two steps of the warm-up agree.
    assert [same(a, b) for a, b in zip(plain, gradients(prepare()), strict=True)] == [True] * 2 + [False] * 6


@pytest.mark.parametrize(("gate", "steps"), [(1.0, 3), (-1.0, 0)])
def test_strengthening_is_bounded_and_stops_at_the_gate(prepare, gate, steps):
    trainer = prepare("NDFT.SCHEDULE monitor NDFT.MONITOR.MAX_STEPS 3", NDFT__MONITOR__ACCURACY=gate)
    trainer.train()
    assert [value for value, _ in trainer.storage.history("nuisance/steps").values()] == [1, 1] + [steps] * 6


def test_frames_with_unknown_nuisances_train(prepare, tmp_path):
    data = make_coco(tmp_path / "data", conditions=False)
    write(data / "conditions.csv", "file,light\ntrain_0.png,day\ntrain_1.png,night\n")
    trainer = prepare("NDFT.OBJECTIVE reversal", dataset=data)
    frames = set()
    trainer.model.register_forward_pre_hook(lambda _, args: frames.update(tuple(x["nuisances"]) for x in args[0]))
    trainer.train()
    assert frames == {(-1,), (0,), (1,)}
    assert list(trainer.cfg.NDFT.GAMMA) == ["weather"]


def test_a_batch_in_passes_gives_the_whole_batchs_mean_gradient(prepare):
    """The losses are replaced by one that neither samples nor depends on the rest of the batch."""
    results = []
    for per_pass in (0, 3):
        trainer = prepare("SOLVER.MAX_ITER 1", preset="fast-baseline", SOLVER__IMS_PER_PASS=per_pass)
        bias = trainer.model.roi_heads.box_predictor.cls_score.bias
        trainer.model.forward = lambda batch, adversarial, bias=bias: {
            "loss": bias[0] * np.mean([x["image"].float().mean() / 255 for x in batch])
        }
        trainer.train()
        results.append(bias.grad[0].item())
    assert results[0] == pytest.approx(results[1]) and results[0] > 0.3


@pytest.mark.parametrize("broken", ["backbone.fpn_output2.weight", "roi_heads.box_predictor.cls_score.weight"])
def test_a_non_finite_loss_stops_with_advice(prepare, broken):
    trainer = prepare()

    def poison(_):
        if trainer.iter == 5:
            trainer.model.get_parameter(broken).data.fill_(float("nan"))

    trainer.register_hooks([CallbackHook(before_step=poison)])
    with pytest.raises(DivergedError, match=r"(?s)step 6 \(adversarial\).*Lower SOLVER.BASE_LR"):
        trainer.train()


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_half_precision_stays_away_from_box_coordinates(prepare, precision, dtype):
    trainer = prepare("SOLVER.MAX_ITER 2", SOLVER__PRECISION=precision)
    model, seen = trainer.model, {}
    model.backbone.fpn_output2.register_forward_hook(lambda _, args, out: seen.update(conv=out.dtype))
    model.roi_heads.box_pooler.register_forward_hook(
        lambda _, args, out: seen.update(pooled=out.dtype, boxes=args[1][0].tensor.dtype)
    )
    model.roi_heads.box_predictor.register_forward_hook(lambda _, args, out: seen.update(deltas=out[1].dtype))
    trainer.train()
    assert seen == {"conv": dtype, "pooled": torch.float32, "boxes": torch.float32, "deltas": torch.float32}


def probe_accuracy(trainer):
    """A new linear classifier on standardised, frozen features of unseen frames, tested on yet others."""
    rng, night = np.random.default_rng(1), torch.arange(600) % 2
    model = trainer.model.eval()
    with torch.no_grad():
        images = model.preprocess_image([for_inference(trainer.cfg, scene(rng, night=n)[0]) for n in night.tolist()])
        features = pyramid_pool(model.backbone(images.tensor)["p4"], [2, 1]).flatten(1).double()
    features = torch.cat([(features - features.mean(0)) / features.std(0), torch.ones(600, 1)], dim=1)
    fitted, tested = features[:400], features[400:]
    weights = torch.linalg.solve(
        fitted.T @ fitted + torch.eye(fitted.shape[1]), fitted.T @ (2.0 * night[:400] - 1).double()
    )
    return ((tested @ weights > 0) == night[400:]).float().mean().item()


def test_ndft_hides_a_planted_nuisance_from_a_fresh_probe(prepare, tmp_path):
    data = make_coco(tmp_path / "data", train=400, val=12)
    shared = "SOLVER.MAX_ITER 400 SOLVER.IMS_PER_BATCH 8 SOLVER.BASE_LR 0.004 SOLVER.BACKBONE_LR_FACTOR 1 "
    adversary = "NDFT.GAMMA {} NDFT.GAMMA.weather 1 NDFT.HEAD_STEPS 30 NDFT.QUEUE_SIZE 64 NDFT.REPLAY.BETA 0.5"
    accuracy, ap50 = {}, {}
    for name, more in (("baseline", "NDFT.GAMMA {}"), ("ndft", adversary)):
        trainer = prepare(shared + more, dataset=data)
        trainer.train()
        accuracy[name] = probe_accuracy(trainer)
        ap50[name] = NDFT().evaluate(trainer.cfg, trainer.model, trainer.cfg.DATASETS.TEST[0], None)["overall"]["AP50"]
    print(accuracy, ap50)
    assert accuracy["baseline"] > 0.85
    assert accuracy["ndft"] - 0.5 < (accuracy["baseline"] - 0.5) / 2
    assert min(ap50.values()) > 90  # hidden by learning, not by ruining the features
