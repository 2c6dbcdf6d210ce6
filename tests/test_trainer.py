import copy

import pytest
import torch
from detectron2.engine.hooks import CallbackHook
from toys import make_coco, options, write

from ndft.config import default_config
from ndft.project import NDFT
from ndft.trainer import plan_phases
from vantage.engine.muon import Muon, orthogonalisers
from vantage.errors import DivergedError
from vantage.models.config import merge_options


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
            changes.add(
                (
                    name if owner is not trainer.heads or name == "restart" else "step",
                    not same(before[0], detector(trainer)),
                    not same(before[1], heads(trainer)),
                )
            )
            return result

        setattr(owner, name, watched)

    for owner, name in [(trainer, "descend"), (trainer.model, "show_adversary"), (trainer.heads, "descend")]:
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
        descend = trainer.descend

        def descend_and_look(*args, **kwargs):
            descend(*args, **kwargs)
            seen.append({n: p.grad.clone() for n, p in trainer.model.named_parameters() if p.grad is not None})

        trainer.descend = descend_and_look
        trainer.train()
        return seen

    plain = gradients(prepare(preset="fast"))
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
    trainer = prepare("NDFT.OBJECTIVE reversal SOLVER.IMS_PER_BATCH 12", dataset=data)
    frames = set()
    trainer.model.register_forward_pre_hook(lambda _, args: frames.update(map(tuple, args[0].nuisances.tolist())))
    trainer.train()
    assert frames == {(-1,), (0,), (1,)}
    assert list(trainer.cfg.NDFT.GAMMA) == ["weather"]


def test_a_batch_in_passes_gives_the_whole_batchs_mean_gradient(prepare):
    """The losses are replaced by one that neither samples nor depends on the rest of the batch."""
    results = []
    for per_pass in (0, 3):
        trainer = prepare("SOLVER.MAX_ITER 1", preset="fast-baseline", SOLVER__IMS_PER_PASS=per_pass)
        bias = trainer.model.head.outputs[0].bias
        trainer.model.forward = lambda batch, adversarial, bias=bias: {
            "loss": bias[0] * batch.windows.float().mean() / 25
        }
        trainer.train()
        results.append(bias.grad[0].item())
    assert results[0] == pytest.approx(results[1]) and results[0] > 0.3


@pytest.mark.parametrize(
    ("preset", "broken", "settles_every"),
    [
        ("fast-ndft", "head.outputs.0.weight", 1),
        ("fast-ndft", "backbone.fpn_output2.weight", 4),
        ("light-rcnn", "backbone.fpn_output2.weight", 1),
        ("light-rcnn", "roi_heads.box_predictor.cls_score.weight", 1),
    ],
)
def test_a_non_finite_loss_stops_with_advice(prepare, preset, broken, settles_every):
    trainer = prepare(preset=preset)
    trainer.settles_every = settles_every

    def poison(_):
        if trainer.iter == 5:
            trainer.model.get_parameter(broken).data.fill_(float("nan"))

    trainer.register_hooks([CallbackHook(before_step=poison)])
    with pytest.raises(DivergedError, match=r"(?s)step 6 \(adversarial\).*Lower SOLVER.BASE_LR"):
        trainer.train()


@pytest.mark.parametrize(("precision", "dtype"), [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_half_precision_stays_away_from_box_coordinates(prepare, precision, dtype):
    trainer = prepare("SOLVER.MAX_ITER 2", "light-rcnn", SOLVER__PRECISION=precision)
    model, seen = trainer.model, {}
    model.backbone.fpn_output2.register_forward_hook(lambda _, args, out: seen.update(conv=out.dtype))
    model.roi_heads.box_pooler.register_forward_hook(
        lambda _, args, out: seen.update(pooled=out.dtype, boxes=args[1][0].tensor.dtype)
    )
    model.roi_heads.box_predictor.register_forward_hook(lambda _, args, out: seen.update(deltas=out[1].dtype))
    trainer.train()
    assert seen == {"conv": dtype, "pooled": torch.float32, "boxes": torch.float32, "deltas": torch.float32}


@pytest.mark.parametrize("shape", [(32, 200), (200, 32)])
def test_muons_update_keeps_the_directions_and_evens_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    weight = torch.nn.Parameter(torch.zeros(shape))
    weight.grad = left * torch.logspace(0, -1.5, 32) @ right
    Muon([weight], lr=1 / (0.2 * 200**0.5)).step()
    values = left.T @ -weight.detach() @ right.T
    assert ((values.diagonal() > 0.6) & (values.diagonal() < 1.25)).all()
    assert torch.allclose(values, values.diagonal().diag(), atol=1e-3)


def test_muons_iteration_stays_bounded_in_bf16():
    matrix = torch.randn(32, 4, generator=torch.Generator().manual_seed(0)).repeat(1, 50)  # of low rank, as is common
    with torch.autocast("cpu", torch.bfloat16):
        (factor,) = orthogonalisers([matrix.bfloat16()])
    assert 0.6 < torch.linalg.matrix_norm(factor @ matrix.bfloat16().float(), 2) < 1.25
