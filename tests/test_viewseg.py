"""ViewSeg's model, its scores, and whole runs."""

import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from detectron2.config import get_cfg
from detectron2.modeling import build_model
from PIL import Image
from sklearn.metrics import accuracy_score, jaccard_score
from toys import TERRAIN, TINY_SEGMENTER, make_climbs, make_video, options, same_weights, save, terrain, write

from ndft.cli import main as ndft
from vantage.media.video import describe
from vantage.models.jobs import Job
from vantage.synthetic.plan import Plan
from viewseg.cli import main
from viewseg.demo import run_demo
from viewseg.labels.sequences import chains
from viewseg.modeling.dynamic_filter import DynamicFilter
from viewseg.modeling.segnet import unpool
from viewseg.project import ViewSeg, load_segmenter
from viewseg.scoring import count_pixels, reduce

TINY_SEGNET = options("MODEL.SEGNET.WIDTH 4 MODEL.DEVICE cpu SOLVER.MAX_ITER 4 SOLVER.IMS_PER_BATCH 2")


@pytest.fixture
def climbs(tmp_path):
    return make_climbs(tmp_path / "data")


def train(data, text="", preset="fast", base=TINY_SEGMENTER, **pairs):
    return main(["train", "--config-file", preset, "--dataset", str(data), *base, *options(text, **pairs)])


def prepare(data, text="", preset="fast", base=TINY_SEGMENTER):
    return ViewSeg().prepare_training(Job(preset, str(data), opts=[*base, *options(text)]))


def read(path):
    return json.loads(Path(path).read_text())


def unsettle(model):
    for name, parameter in model.named_parameters():
        if "to_kernels" in name:
            torch.nn.init.normal_(parameter, generator=torch.Generator().manual_seed(0))
    return model.eval()


def test_the_filter_starts_as_the_identity_and_is_then_each_images_own_convolution():
    helper, features, theta = DynamicFilter(4, per_channel=False), torch.randn(2, 4, 5, 6), torch.tensor([-1.0, 1.0])
    assert torch.equal(helper(features, theta), features)
    filtered = unsettle(helper)(features, theta)
    for image in range(2):
        hidden = helper.from_features(features[image].mean(dim=(1, 2))) + helper.from_theta(theta[image, None])
        kernel = helper.to_kernels(hidden.tanh()).view(1, 1, 3, 3) / 9 + F.pad(torch.ones(1, 1, 1, 1), (1, 1, 1, 1))
        assert torch.allclose(filtered[image], F.conv2d(features[image][:, None], kernel, padding=1)[:, 0], atol=1e-5)
    assert not torch.allclose(filtered, helper(features, -theta), atol=1e-2)


def test_unpooling_is_pytorchs():
    pooled, indices = F.max_pool2d(torch.randn(2, 3, 6, 8), 2, return_indices=True)
    assert torch.equal(unpool(pooled, indices), F.max_unpool2d(pooled, indices, 2))


@pytest.mark.parametrize(("preset", "base"), [("fast", TINY_SEGMENTER), ("paper", TINY_SEGNET)])
@torch.no_grad()
def test_any_size_works_and_no_result_depends_on_the_batch(climbs, preset, base):
    model = unsettle(prepare(climbs, preset=preset, base=base).model)
    inputs = [{"image": torch.rand(3, *size) * 255, "theta": 1.0} for size in ((37, 101), (130, 66), (1, 1))]
    for example, together in zip(inputs, model(inputs), strict=True):
        assert together["sem_seg"].shape == (3, *example["image"].shape[1:])
        assert torch.equal(together["sem_seg"], model([example])[0]["sem_seg"])


@torch.no_grad()
def test_a_missing_theta_is_estimated_from_the_image(climbs):
    model, image = unsettle(prepare(climbs).model), torch.randn(1, 3, 64, 64)
    logits, estimate = model.logits(image, torch.tensor([math.nan]))
    assert torch.equal(logits, model.logits(image, estimate)[0])
    assert not torch.equal(logits, model.logits(image, estimate + 1)[0])


def test_scores_equal_scikit_learns_on_the_labelled_pixels():
    rng = np.random.default_rng(0)
    truth, predicted = (
        rng.choice([0, 1, 3, 255], (3, 9, 9)).astype(np.uint8),
        rng.integers(4, size=(3, 9, 9), dtype=np.uint8),
    )
    scores = reduce(
        np.array([count_pixels(*pair, 4) for pair in zip(predicted, truth, strict=True)]), np.array([1, 0, 1]), "abcd"
    )
    pairs = truth[::2][truth[::2] != 255], predicted[::2][truth[::2] != 255]
    assert scores["mIoU"] == pytest.approx(100 * jaccard_score(*pairs, labels=[0, 1, 3], average="macro"))
    assert scores["pixel_accuracy"] == pytest.approx(100 * accuracy_score(*pairs))
    assert scores["classes"]["c"] == {"IoU": None, "pixels": 0}


def test_a_run_learns_every_pose_from_the_first_and_reports_it(segmenter_run):
    data, run = segmenter_run
    results = read(run / "results.json")
    assert list(results["conditions"]["pose"]) == ["0", "1", "2", "3", "4"]
    assert min(pose["pixel_accuracy"] for pose in results["conditions"]["pose"].values()) > 90
    assert "Accuracy by pose" in (run / "report.html").read_text()
    last = np.asarray(Image.open(run / "labels/0000/0004-4.png"))
    truth = np.asarray(Image.open(data / "masks/train/train0/4.png"))
    assert (last == truth)[32:].mean() > 0.7  # rows that the first pose never saw, which the model has filled in
    assert main(["eval", str(run), "OUTPUT_DIR", "again"]) == 0
    assert read("again/results.json") == results


def test_no_aerial_ground_truth_reaches_chained_training(climbs):
    assert train(climbs, OUTPUT_DIR="with") == train(climbs, "VIEWSEG.LABELS one-step", OUTPUT_DIR="one-step") == 0
    aerial = list(climbs.glob("masks/train/*/[1-9].png"))
    for path in aerial:
        path.write_bytes(b"reading this would fail")
    assert train(climbs, OUTPUT_DIR="damaged") == 0
    assert train(climbs, "VIEWSEG.LABELS one-step", OUTPUT_DIR="fails") == 2
    for path in aerial:
        path.unlink()
    assert train(climbs, OUTPUT_DIR="without") == 0
    assert same_weights("with", "damaged") and same_weights("with", "without") and not same_weights("with", "one-step")


def test_a_few_aerial_masks_are_used_and_start_chains_of_their_own(climbs):
    def names(trainer):
        return [Path(record["file_name"]).stem for record in trainer.labels.given]

    assert sorted(names(prepare(climbs, "VIEWSEG.AERIAL_FRAMES 1"))) == ["0", "0", "0", "4"]
    assert len(names(prepare(climbs, "VIEWSEG.LABELS all"))) == 15
    for pose in (1, 2, 3):
        (climbs / f"masks/train/train1/{pose}.png").unlink()
    assert names(prepare(climbs)) == ["0", "0", "4", "0"]
    frames = [{"n": n} | ({"sem_seg_file_name": ""} if n in (1, 6) else {}) for n in range(8)]
    found = [(chain.start["n"], [frame["n"] for frame in chain.frames]) for chain in chains(frames)]
    assert found == [(1, [2, 3]), (1, [0]), (6, [7]), (6, [5, 4])]


def test_a_long_climb_trains_on_its_keyframes(tmp_path):
    image, mask = terrain(np.random.default_rng(0))
    for index in range(60):
        save(tmp_path / f"images/{index}.png", image[index // 2 :][:64])
    save(tmp_path / "masks/0.png", mask[:64])
    write(tmp_path / "classes.txt", "\n".join(TERRAIN))
    assert 5 <= len(prepare(tmp_path).labels.carried(1)) <= 9


@pytest.mark.parametrize("preset", ["paper", "street-only", "no-filter"])
def test_each_segnet_preset_trains_and_scores(climbs, preset):
    assert train(climbs, preset=preset, base=TINY_SEGNET) == 0
    run = Path(f"output/viewseg-{preset}")
    assert read(run / "results.json")["overall"]["images"] == 10
    assert (run / "labels").exists() == (preset != "street-only")
    assert any(".filters." in name for name in torch.load(run / "model_final.pth")["model"]) == (preset == "paper")


@pytest.mark.slow
def test_train_net_picks_the_project(climbs):
    script = Path(__file__).resolve().parents[1] / "train_net.py"
    subprocess.run([sys.executable, script, "--config-file", "paper", "--dataset", climbs, *TINY_SEGNET], check=True)
    assert read("output/viewseg-paper/results.json")["overall"]["images"] == 10


def foreign_onnx(path):
    """Scores each class by one colour channel, at a fixed size."""
    torch.onnx.export(torch.nn.AvgPool2d(2), (torch.zeros(1, 3, 64, 64),), path, dynamo=False)
    write(Path("teacher.yaml"), "{mean: [0, 0, 0], std: [1, 1, 1]}")
    return path


def test_an_onnx_teacher_labels_the_street_with_its_classes_matched_by_name(climbs):
    truth = np.asarray(Image.open(climbs / "masks/train/train0/0.png"))
    shutil.rmtree(climbs / "masks/train")
    assert train(climbs) == 2
    write(Path("teacher.txt"), "Field\nWater\nlava")
    teacher = f"VIEWSEG.TEACHER.MODEL {foreign_onnx('teacher.onnx')} VIEWSEG.TEACHER.CONFIG teacher.yaml "
    assert train(climbs, teacher + "VIEWSEG.TEACHER.CLASSES teacher.txt") == 0
    taught = np.asarray(Image.open("output/viewseg-fast/labels/street/0000-0.png"))
    assert (taught == np.where(truth == 2, 255, truth)).mean() > 0.93


def test_a_teachers_classes_must_be_stated_and_must_fit(climbs, capsys):
    command = ["predict", foreign_onnx("teacher.onnx"), str(climbs / "images/val/val0/0.png"), "--output", "out"]
    for more, message in (
        ([], "must be stated"),
        (["--model-classes", "cityscapes-train-ids"], "gives 3 classes, but 19"),
    ):
        assert main([*command, *more]) == 2
        assert message in capsys.readouterr().err


@torch.no_grad()
def test_a_stock_detectron2_segmentor_gives_its_own_masks(climbs):
    settings = {
        "META_ARCHITECTURE": "SemanticSegmentor",
        "BACKBONE": {"NAME": "build_resnet_fpn_backbone"},
        "RESNETS": {"DEPTH": 18, "RES2_OUT_CHANNELS": 64, "OUT_FEATURES": ["res2", "res3", "res4", "res5"]},
        "FPN": {"IN_FEATURES": ["res2", "res3", "res4", "res5"], "OUT_CHANNELS": 32},
        "SEM_SEG_HEAD": {"NUM_CLASSES": 3, "CONVS_DIM": 32},
        "DEVICE": "cpu",
    }
    cfg = get_cfg()
    cfg.merge_from_file(write(Path("stock.yaml"), {"MODEL": settings}))
    stock, path = build_model(cfg).eval(), climbs / "images/val/val0/0.png"
    torch.save({"model": stock.state_dict()}, "stock.pth")
    bgr = torch.tensor(np.asarray(Image.open(path))[..., ::-1].copy()).permute(2, 0, 1)
    expected = stock([{"image": bgr, "height": 64, "width": 96}])[0]["sem_seg"].argmax(dim=0).numpy()
    assert np.array_equal(load_segmenter("stock.pth", "cpu", str(climbs / "classes.txt"), "stock.yaml")(path), expected)


def test_predict_writes_masks_and_drawings_for_images_and_video(segmenter_run):
    data, run = segmenter_run
    image, truth = terrain(np.random.default_rng(5))
    save(Path("in/a.png"), image)
    save(Path("in/a.jpg"), image)
    make_video("in/clip.mp4", [image] * 4)
    assert main(["predict", str(run), "in", "--output", "out", "--stride", "2", "--classes", "water,Rock"]) == 0
    assert sorted(path.name for path in Path("out/masks").rglob("*.png")) == ["000001.png", "000003.png", "a.jpg.png"]
    mask = np.asarray(Image.open("out/masks/clip/000003.png"))
    assert (mask == np.where(truth == 0, 255, truth)).mean() > 0.9
    assert (describe(Path("out/clip.mp4")).frames, describe(Path("out/clip.mp4")).fps) == (2, 5)
    assert Image.open("out/a.jpg").size == (96, 200)
    assert main(["predict", str(run), str(data / "images/val/val0"), "--output", "listed", "--no-draw"]) == 0
    assert Path("listed/frames.csv").read_text().splitlines()[-1] == "4,4.png,5,,,-80,,4,,,"


def test_tiles_give_nearly_the_whole_frames_mask(segmenter_run):
    image, _ = terrain(np.random.default_rng(5), 1700, 150)
    tiled, whole = (load_segmenter(segmenter_run[1], tiling=tiling) for tiling in (True, False))
    assert tiled.tile_px < 1700 < whole.tile_px
    assert (tiled(image) == whole(image)).mean() > 0.99


def test_each_project_refuses_the_others_models_and_data(segmenter_run, trained, capsys):
    assert ndft(["eval", str(segmenter_run[1])]) == main(["eval", str(trained[1])]) == 2
    assert capsys.readouterr().err.count("is a model of the project") == 2
    assert train(trained[0]) == ndft(["train", "--config-file", "fast", "--dataset", str(segmenter_run[0])]) == 2
    error = capsys.readouterr().err
    assert "has no masks" in error and "has no boxes" in error


@pytest.mark.slow
def test_the_demo_leaves_two_runs_and_drawings(tmp_path):
    plan = Plan.with_defaults(kind="climbs", towns=1, shots=1, frames=4, size=(96, 64))
    runs = run_demo(tmp_path / "demo", TINY_SEGMENTER, plan)
    assert [run["overall"]["images"] for run in runs.values()] == [4, 4]
    assert Path("demo/viewseg/labels").exists() and not Path("demo/street-only/labels").exists()
    assert len(list(Path("demo/drawn").glob("*.jpg"))) == 2
