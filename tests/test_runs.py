"""Whole runs, started as a user starts them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import register_coco_instances
from toys import TINY_FAST, TINY_SEGMENTER, make_climbs, make_coco, options, same_weights, write

from ndft.cli import main
from vantage.cli import main as vantage
from viewseg.cli import main as viewseg

TRAIN_NET = Path(__file__).resolve().parents[1] / "train_net.py"


def train(data, *more):
    return main(["train", "--config-file", "fast", "--dataset", str(data), *TINY_FAST, *more])


def read(path):
    return json.loads(Path(path).read_text())


def logged(run):
    return [json.loads(line) for line in (Path(run) / "metrics.json").read_text().splitlines()]


def test_a_run_learns_and_fills_its_folder(trained):
    _, run = trained
    results = read(run / "results.json")
    assert results["overall"]["AP50"] > 80
    assert {name: list(subsets) for name, subsets in results["conditions"].items()} == {
        "altitude": ["below 40", "40 to 70", "from 70"],
        "view": ["below -80", "-80 to -40", "from -40"],
        "weather": ["day", "night"],
    }
    assert {"config.yaml", "model_final.pth"} <= {path.name for path in run.iterdir()}
    assert list(run.glob("events.out.tfevents*"))
    assert {"nuisance/view/accuracy", "nuisance/view/entropy", "total_loss", "lr"} <= logged(run)[-1].keys()


def test_eval_only_reproduces_the_runs_figures_and_leaves_its_files(trained, tmp_path, capsys):
    data, source = trained
    run = shutil.copytree(source, tmp_path / "output/fast")
    before = (run / "results.json").stat().st_mtime_ns
    assert main(["train", "--config-file", "fast", "--dataset", str(data), "--eval-only"]) == 0
    assert main(["eval", str(run / "model_final.pth"), "OUTPUT_DIR", "2024"]) == 0
    assert main(["eval", "--config-file", str(run / "config.yaml"), "MODEL.WEIGHTS", str(run), "OUTPUT_DIR", "b"]) == 0
    for folder in (run / "eval-data-val", "2024", "b"):
        assert read(f"{folder}/results.json") == read(run / "results.json")
    assert (run / "results.json").stat().st_mtime_ns == before
    table = capsys.readouterr().out
    assert all(word in table for word in ("coco protocol", "AP70", "images", "weather: night", "overall"))


def test_eval_matches_classes_by_name_and_takes_another_split(trained, tmp_path):
    data, run = trained
    other = shutil.copytree(data, tmp_path / "other")
    for path in other.glob("annotations/*.json"):
        document = read(path)
        for entry in (*document["annotations"], *document["categories"]):
            key = "category_id" if "category_id" in entry else "id"
            entry[key] = 10 - entry[key]
        write(path, document)
    (other / "annotations/instances_val.json").rename(other / "annotations/instances_test.json")
    (other / "val").rename(other / "test")
    assert main(["eval", str(run), "--dataset", str(other), "--split", "test", "OUTPUT_DIR", "out"]) == 0
    assert read("out/results.json")["overall"]["classes"] == read(run / "results.json")["overall"]["classes"]


def test_loader_processes_and_scoring_midway_change_nothing(coco):
    assert train(coco, "OUTPUT_DIR", "a") == 0
    assert train(coco, "OUTPUT_DIR", "b", "DATALOADER.NUM_WORKERS", "2", "TEST.EVAL_PERIOD", "4") == 0
    assert same_weights("a", "b")
    assert any(key.endswith("val/AP50") for line in logged("b") for key in line)


def test_a_folder_that_holds_a_run_is_not_overwritten(coco, capsys):
    assert train(coco) == 0
    assert train(coco) == 2
    assert "already holds a run" in capsys.readouterr().err
    assert train(coco, "--resume", "SOLVER.BASE_LR", "0.5") == 2
    assert "SOLVER.BASE_LR was" in capsys.readouterr().err
    shutil.copytree("output/fast", "finished")
    assert train(coco, "--resume") == 0
    assert same_weights("output/fast", "finished")


def test_names_registered_the_detectron2_way_train(coco):
    for split in ("train", "val"):
        register_coco_instances(
            f"mine_{split}", {}, str(coco / f"annotations/instances_{split}.json"), str(coco / split)
        )
    names = options("DATASETS.TRAIN mine_train DATASETS.TEST mine_val")
    assert main(["train", "--config-file", "fast", *TINY_FAST, *names]) == 0
    assert {entry["category_id"] for entry in read("output/fast/inference/detections.json")} <= {3, 7}
    assert list(read("output/fast/results.json")["overall"]["classes"]) == ["square", "bar"]


def test_a_registered_class_id_out_of_range_is_refused(coco, capsys):
    box = {"bbox": [0, 0, 9, 9], "bbox_mode": 1, "category_id": 1}
    DatasetCatalog.register("one_based", lambda: [{"file_name": str(coco / "val/val_0.png"), "annotations": [box]}])
    MetadataCatalog.get("one_based").thing_classes = ["only"]
    assert main(["train", "--config-file", "fast", *TINY_FAST, "DATASETS.TRAIN", "one_based"]) == 2
    assert "category_id 1 is not in 0..0" in capsys.readouterr().err


def test_a_missing_val_image_stops_the_run_before_it_trains(tmp_path, capsys):
    data = make_coco(tmp_path / "data")
    (data / "val/val_3.png").unlink()
    assert train(data) == 2
    assert "val_3.png" in capsys.readouterr().err
    assert not Path("output").exists()


@pytest.mark.parametrize(
    "command", [[TRAIN_NET], ["-m", "ndft.cli"], ["-m", "ndft.cli", "predict"], ["-m", "vantage.cli"]]
)
def test_help_answers_without_torch(command):
    done = subprocess.run([sys.executable, "-X", "importtime", *command, "--help"], capture_output=True, text=True)
    assert done.returncode == 0 and "usage" in done.stdout
    assert " torch\n" not in done.stderr


@pytest.mark.slow
def test_fast_learns_objects_of_400_pixels(tmp_path):
    data = make_coco(tmp_path / "data", train=24, val=6, zoom=16)
    assert train(data, *options("INPUT.SCALE 0 SOLVER.MAX_ITER 160 SOLVER.BASE_LR 0.004")) == 0
    assert read("output/fast/results.json")["overall"]["AP50"] > 80


def test_a_pyramid_up_to_stride_64_trains(tmp_path):
    data = make_coco(tmp_path / "data", train=6, val=1, zoom=16)
    assert (
        main(["train", "--config-file", "light-rcnn", "--dataset", str(data), *TINY_FAST, "SOLVER.MAX_ITER", "2"]) == 0
    )
    cfg = torch.load("output/light-rcnn/model_final.pth")["config"]
    assert (cfg["MODEL"]["RPN"]["IN_FEATURES"][-1], cfg["INPUT"]["OBJECT_CROP"]["SIZE"]) == ("p6", 480)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("SOLVER.LR_SCHEDULER_NAME cosine", "Unknown LR scheduler: cosine"),
        ("SOLVER.WARMUP_METHOD lin", "lin"),
        ("MODEL.ROI_BOX_HEAD.BBOX_REG_LOSS_TYPE GIoU", "smooth_l1, giou"),
        ("MODEL.ANCHOR_GENERATOR.SIZES [16,32]", "cannot be used"),
        ("MODEL.TRAINABLE [head,backbon.]", "'backbon.'"),
        ("SOLVER.CLIP_GRADIENTS.CLIP_VALUE -1", "CLIP_VALUE must be"),
        ("MODEL.ROI_HEADS.SCORE_THRESH_TEST 50", "below 1"),
    ],
)
def test_a_value_that_cannot_work_is_refused(coco, capsys, option, message):
    assert train(coco, *option.split()) == 2
    assert message in capsys.readouterr().err


def test_boxes_in_shares_of_the_frame_are_refused(tmp_path, capsys):
    document = read(path := make_coco(tmp_path / "data") / "annotations/instances_train.json")
    write(path, document | {"annotations": [box | {"bbox": [0.1, 0.1, 0.2, 0.2]} for box in document["annotations"]]})
    assert train(tmp_path / "data") == 2
    assert "not in shares" in capsys.readouterr().err


def test_a_full_gpu_names_the_setting_that_helps(coco, monkeypatch, capsys):
    def full(*arguments, **options):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    monkeypatch.setattr("ndft.modeling.OneStageDetector.forward", full)
    assert train(coco) == 1
    assert "SOLVER.IMS_PER_PASS 2" in capsys.readouterr().err.splitlines()[-1]


def test_an_export_runs_on_the_device_that_is_asked_for_or_is_refused(coco, monkeypatch, capsys):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    command = [
        "predict",
        str(Path(__file__).parent / "checkpoints/format-1.onnx"),
        str(coco / "val"),
        "--output",
        "out",
    ]
    assert main([*command, "--device", "cuda"]) == 2
    assert "ONNX Runtime cannot run" in capsys.readouterr().err
    assert main([*command, "--device", "cpu"]) == 0


def test_one_climb_is_split_by_its_masks_and_the_score_says_so():
    data = make_climbs(Path("site"), train=1, val=0, poses=7)
    for pose in (1, 2, 4, 5):
        (data / f"masks/train/train0/{pose}.png").unlink()
    assert vantage(["split", "site", "--test", "0"]) == 0
    assert Path("site/splits/val.txt").read_text() == "images/train/train0/6.png\n"
    assert viewseg(["train", "--config-file", "fast", "--dataset", "site", *TINY_SEGMENTER]) == 0
    assert "from groups that the model trained on" in read("output/viewseg-fast/results.json")["warnings"][0]
