"""Checkpoints and configs as Detectron2's own tools write them, against its own predictor."""

import json
import pickle
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from detectron2 import model_zoo
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import get_cfg
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from toys import NARROW_RESNET, options, scene, write

from ndft.cli import main
from ndft.config import PRESETS
from vantage.detect import load_detector
from vantage.errors import InputError
from vantage.models import config

FPN, RETINANET = "COCO-Detection/faster_rcnn_R_50_FPN_3x.yaml", "COCO-Detection/retinanet_R_50_FPN_1x.yaml"
TINY = NARROW_RESNET + options(
    "MODEL.FPN.OUT_CHANNELS 32 MODEL.ROI_BOX_HEAD.FC_DIM 16 MODEL.RPN.POST_NMS_TOPK_TEST 10 "
    "MODEL.ROI_MASK_HEAD.CONV_DIM 8 MODEL.ROI_KEYPOINT_HEAD.CONV_DIMS (8,) MODEL.SEM_SEG_HEAD.CONVS_DIM 32 "
    "MODEL.ROI_HEADS.SCORE_THRESH_TEST 0.0 MODEL.RETINANET.SCORE_THRESH_TEST 0.0 MODEL.PIXEL_STD [57.,57.,58.] "
    "MODEL.RETINANET.TOPK_CANDIDATES_TEST 20 INPUT.MIN_SIZE_TEST 64"
)
OWN_DATA = "DATASETS.TRAIN ('mine',) MODEL.ROI_HEADS.NUM_CLASSES 2"
IMAGE, _ = scene(np.random.default_rng(0))


def train(name=FPN, changes=""):
    """Writes run/model_final.pth, the dump run/config.yaml, and short.yaml, which builds on the zoo's file."""
    cfg, pairs = get_cfg(), TINY + options(changes)
    cfg.merge_from_file(model_zoo.get_config_file(name))
    cfg.merge_from_list(pairs)
    write(Path("run/config.yaml"), cfg.dump())
    config.merge_options(short := config.CfgNode(new_allowed=True), pairs)
    write(Path("short.yaml"), yaml.safe_dump({"_BASE_": name} | config.plain(short)))
    cfg.MODEL.DEVICE, cfg.MODEL.WEIGHTS = "cpu", "run/model_final.pth"
    torch.manual_seed(0)
    model = build_model(cfg)
    for key, weight in model.named_parameters():  # or every score would be nearly the same
        if key.endswith("cls_score.weight") or ("cls_subnet" in key and weight.ndim > 1):
            torch.nn.init.kaiming_normal_(weight)
            weight.data *= 0.1 if "cls_score" in key else 1
    DetectionCheckpointer(model, "run").save("model_final")
    return cfg


def assert_same(found, cfg, pixels=0.05, score=1e-4, spare=0):
    """All but `spare` of DefaultPredictor's ten best boxes are among those found."""
    expected = DefaultPredictor(cfg)(IMAGE[:, :, ::-1])["instances"][:10]
    is_same = np.abs(expected.pred_boxes.tensor.numpy()[:, None] - found.xyxy).max(axis=2) < pixels
    is_same &= np.abs(expected.scores.numpy()[:, None] - found.confidence) < score
    is_same &= expected.pred_classes.numpy()[:, None] == found.class_id
    assert is_same.any(axis=1).sum() >= max(3, len(expected) - spare)


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        (FPN, 80, "person"),
        ("COCO-InstanceSegmentation/mask_rcnn_R_50_C4_1x.yaml", 80, "person"),
        ("COCO-Keypoints/keypoint_rcnn_R_50_FPN_1x.yaml", 1, "person"),
        ("COCO-PanopticSegmentation/panoptic_fpn_R_50_1x.yaml", 80, "person"),
        ("Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml", 80, "person"),
        ("PascalVOC-Detection/faster_rcnn_R_50_C4.yaml", 20, "aeroplane"),
        (RETINANET, 80, "person"),
    ],
)
def test_each_family_gives_default_predictors_boxes_from_a_dump_or_a_short_config(name, count, first):
    cfg = train(name)
    for pipeline in (
        load_detector("run", tiling=False),
        load_detector(cfg.MODEL.WEIGHTS, config="short.yaml", scale=1),
    ):
        assert (len(pipeline.classes), pipeline.classes[0]) == (count, first)
        assert_same(pipeline(IMAGE), cfg)


def test_a_resized_frame_gives_nearly_its_boxes():
    cfg = train(RETINANET, "INPUT.MIN_SIZE_TEST 96")
    # A random model has rivals of nearly one score, and the pixels' rounding decides which is suppressed.
    assert_same(load_detector("run", tiling=False)(IMAGE), cfg, pixels=1, score=1e-3, spare=2)


def test_a_zoo_pickle_opens_with_cocos_own_ids():
    cfg = train()
    arrays = {name: tensor.numpy() for name, tensor in torch.load(cfg.MODEL.WEIGHTS)["model"].items()}
    Path("zoo.pkl").write_bytes(pickle.dumps({"model": arrays, "__author__": "Detectron2 Model Zoo"}, 2))
    pipeline = load_detector("zoo.pkl", config="short.yaml", tiling=False)
    assert_same(pipeline(IMAGE), cfg)
    assert pipeline.spec.category_ids[pipeline.classes.index("toothbrush")] == 90


def test_every_config_of_the_zoo_is_read_by_its_name_as_detectron2_reads_it():
    zoo = Path(model_zoo.get_config_file(FPN)).parents[1]
    names = [path.relative_to(zoo).as_posix() for path in zoo.glob("[CMP]*/*.yaml")]
    assert RETINANET in names
    for name in names:
        ours, theirs = config.default_config(), config.default_config()
        for source, values in config.read_layers(config.find_config(name, PRESETS), PRESETS):
            config.merge(ours, values, str(source))
        theirs.merge_from_file(str(zoo / name))
        differing = {key for key, *_ in config.differences(config.plain(ours), config.plain(theirs))}
        assert differing <= {"MODEL.CLASS_NAMES"}, name


def test_retinanets_expression_may_have_other_sizes_but_no_other_code():
    text = Path(model_zoo.get_config_file("Base-RetinaNet.yaml")).read_text()
    *_, (_, values) = config.read_layers(write(Path("a.yaml"), text.replace("32, 64, 128, 256, 512 ", "8")), PRESETS)
    assert values["MODEL"]["ANCHOR_GENERATOR"]["SIZES"] == [pytest.approx([8, 10.079, 12.699], abs=1e-3)]
    with pytest.raises(InputError, match=r"line 8.*Write out its value"):
        config.read_layers(write(Path("b.yaml"), text.replace("512 ", "open('ran', 'w')")), PRESETS)
    assert not Path("ran").exists()


def test_a_dump_from_a_newer_detectron2_opens_unless_its_scores_would_differ():
    cfg = train()
    values = yaml.safe_load(Path("run/config.yaml").read_text()) | {"FLOAT32_PRECISION": ""}
    values["DATALOADER"]["REPEAT_SQRT"] = True
    values["SOLVER"] |= {"BASE_LR_END": 0.0, "NUM_DECAYS": 3, "RESCALE_INTERVAL": False}
    head = values["MODEL"]["ROI_BOX_HEAD"]
    head |= {"USE_FED_LOSS": False, "USE_SIGMOID_CE": False, "FED_LOSS_FREQ_WEIGHT_POWER": 0.5}
    head |= {"FED_LOSS_NUM_CLASSES": 50}
    write(Path("run/config.yaml"), yaml.safe_dump(values))
    assert_same(load_detector("run", tiling=False)(IMAGE), cfg)
    if "USE_SIGMOID_CE" not in cfg.MODEL.ROI_BOX_HEAD:
        head["USE_SIGMOID_CE"] = True
        with pytest.raises(InputError, match="USE_SIGMOID_CE, which needs a newer Detectron2"):
            load_detector("run", config=write(Path("sigmoid.yaml"), yaml.safe_dump(values)))


def test_the_weights_say_how_many_classes_there_are():
    train(changes="MODEL.ROI_HEADS.NUM_CLASSES 2")  # and the config still names COCO
    write(Path("short.yaml"), Path("short.yaml").read_text().replace("NUM_CLASSES: 2", "NUM_CLASSES: 80"))
    assert load_detector("run", config="short.yaml", classes=["a", "b"]).classes == ["a", "b"]
    with pytest.raises(InputError, match=r"does not name its 2 classes.*--model-classes"):
        load_detector("run")
    with pytest.raises(InputError, match="has 2 classes, but --model-classes names 3"):
        load_detector("run", classes=["a", "b", "c"])


def test_predict_takes_a_run_that_has_not_finished(coco):
    train(changes=OWN_DATA)
    Path("run/model_final.pth").rename("run/model_0004999.pth")
    write(Path("run/last_checkpoint"), "model_0004999.pth")
    assert main(["predict", "run", str(coco / "val"), "--model-classes", "a,b", "--scale", "1", "--output", "out"]) == 0
    assert {one["category_name"] for one in json.loads(Path("out/detections.json").read_text())} == {"a", "b"}


@pytest.mark.parametrize(
    ("changes", "more", "classes"),
    [
        (OWN_DATA, "", ["square", "bar"]),
        (OWN_DATA, "--model-classes bar,square", ["bar", "square"]),
        ("", "--class thing=car,person,square", ["thing"]),
    ],
)
def test_eval_takes_names_from_the_user_the_training_set_or_the_scored_one(coco, changes, more, classes):
    train(changes=changes)
    command = ["eval", "run/model_final.pth", "--config-file", "run/config.yaml", "--dataset", str(coco)]
    assert main([*command, "--scale", "1", *more.split(), "OUTPUT_DIR", "out"]) == 0
    assert yaml.safe_load(Path("out/inference/config.yaml").read_text())["MODEL"]["CLASS_NAMES"] == classes
    assert json.loads(Path("out/results.json").read_text())["overall"]["images"] == 6


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("COCO-Detection/rpn_R_50_FPN_1x.yaml", "does not name objects"),
        ("COCO-Detection/fast_rcnn_R_50_FPN_1x.yaml", "needs proposals"),
        ("", "needs its Detectron2 config"),
        (FPN, "does not hold the class layer"),
    ],
)
def test_what_cannot_detect_is_refused(name, message):
    torch.save({"model": {"backbone.stem.conv1.weight": torch.zeros(1)}}, "model.pth")
    with pytest.raises(InputError, match=message):
        load_detector("model.pth", config=name)


def test_another_familys_config_is_refused():
    train(RETINANET)
    with pytest.raises(InputError, match="does not fit the configured model"):
        load_detector("run", config="COCO-Detection/faster_rcnn_R_50_C4_1x")


def test_an_ultralytics_checkpoint_is_to_be_exported(monkeypatch):
    module = types.ModuleType("ultralytics.nn.tasks")
    module.DetectionModel = type("DetectionModel", (), {"__module__": module.__name__})
    for name in ("ultralytics", module.__name__):
        monkeypatch.setitem(sys.modules, name, module)
    torch.save({"epoch": -1, "model": module.DetectionModel()}, "best.pt")
    with pytest.raises(InputError, match=r"yolo export model=best\.pt format=onnx"):
        load_detector("best.pt")
