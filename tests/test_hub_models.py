"""Hugging Face's detectors, tiny and random, against the library's own results."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from toys import scene, write

from ndft.cli import main
from vantage.detect import load_detector
from vantage.errors import InputError

transformers = pytest.importorskip("transformers")

NAMES = ["square", "bar", "tree"]
IMAGE, _ = scene(np.random.default_rng(0))
SIDES = {"shortest_edge": 64, "longest_edge": 128}


def save(folder, family, processor):
    """Weights of the usual size would give every query the same box, whatever the image."""
    labels = {"id2label": dict(enumerate(NAMES))}
    stages = {"embedding_size": 8, "hidden_sizes": [8] * 4, "depths": [1] * 4, "out_indices": [2, 3, 4]}
    layers = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
    if family == "detr":
        config = transformers.DetrConfig(
            backbone_config=transformers.ResNetConfig(**stages), num_queries=12, init_std=0.2, **layers, **labels
        )
    elif family == "rt_detr":
        widths = {"encoder_hidden_dim": 32, "encoder_in_channels": [8] * 3, "decoder_in_channels": [32] * 3}
        backbone = transformers.RTDetrResNetConfig(**stages)
        config = transformers.RTDetrConfig(
            backbone_config=backbone, num_queries=12, initializer_range=0.2, **widths, **layers, **labels
        )
    else:
        widths = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = transformers.YolosConfig(
            image_size=[64, 96], num_detection_tokens=12, initializer_range=0.3, **widths, **labels
        )
    torch.manual_seed(0)
    transformers.AutoModelForObjectDetection.from_config(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    return save(tmp_path_factory.mktemp("detr"), "detr", transformers.DetrImageProcessor(size=SIDES))


@pytest.fixture(scope="module")
def rt_detr(tmp_path_factory):
    processor = transformers.RTDetrImageProcessor(size={"height": 64, "width": 64})
    return save(tmp_path_factory.mktemp("rt_detr"), "rt_detr", processor)


def edited(folder, **changes):
    path = Path(shutil.copytree(folder, "edited"), "config.json")
    write(path, json.loads(path.read_text()) | changes)
    return "edited"


def assert_same(found, folder, image, canvas=None, pixels=0.01, score=1e-4):
    """As transformers documents it. `canvas` is the height and width that the boxes are shares of."""
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    model = transformers.AutoModelForObjectDetection.from_pretrained(folder)
    with torch.no_grad():
        outputs = model(**processor(Image.fromarray(image), return_tensors="pt"))
    (own,) = processor.post_process_object_detection(outputs, 0.02, [canvas or image.shape[:2]])
    boxes = own["boxes"].numpy().clip(0, image.shape[1::-1] * 2)
    is_inside = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    assert is_inside.sum() >= 3
    for box, sure, label in zip(boxes[is_inside], own["scores"][is_inside], own["labels"][is_inside], strict=True):
        is_near = np.abs(found.xyxy - box).max(axis=1) < pixels
        assert (is_near & (found.class_id == label.item()) & (np.abs(found.confidence - sure.item()) < score)).any()


def test_detr_gives_the_librarys_boxes_and_says_nothing(detr, capfd):
    capfd.readouterr()
    pipeline = load_detector(detr, tiling=False)
    found = pipeline(IMAGE)
    assert capfd.readouterr() == ("", "")
    assert (pipeline.classes, pipeline.spec.sides) == (NAMES, (64, 128))
    assert_same(found, detr, IMAGE)


def test_a_resized_frame_gives_nearly_the_librarys_boxes(detr):
    image = np.asarray(Image.fromarray(IMAGE).resize((72, 48)))
    assert_same(load_detector(detr, tiling=False)(image), detr, image, pixels=1, score=0.02)


@pytest.mark.parametrize("image", [IMAGE, IMAGE[:, :64], IMAGE.transpose(1, 0, 2)], ids=["wide", "square", "tall"])
def test_a_model_of_one_size_gets_a_whole_frame_stretched(rt_detr, image):
    image = np.ascontiguousarray(image)
    assert_same(load_detector(rt_detr, tiling=False)(image), rt_detr, image)


def test_its_tiles_keep_their_shape(rt_detr):
    tile = IMAGE[:40, :56]
    detector = load_detector(rt_detr).detector
    found = detector(np.stack([tile, tile]))
    expected = detector(np.pad(tile, ((0, 24), (0, 8), (0, 0)))[None])
    assert found.boxes.shape[0] == 2
    np.testing.assert_allclose(found.rows()[1], expected.rows()[0], atol=1e-3)


def test_boxes_are_shares_of_the_padded_image_where_the_processor_pads():
    sizes = {"size": {"max_height": 96, "max_width": 96}, "pad_size": {"height": 96, "width": 96}}
    folder = save(Path("padded"), "detr", transformers.DetrImageProcessor(**sizes))
    pipeline = load_detector(folder, tiling=False)
    assert (pipeline.spec.is_fixed, pipeline.spec.view_size) == (True, (96, 96))
    assert_same(pipeline(IMAGE), folder, IMAGE, canvas=(96, 96))


def test_yolos_gets_whole_patches():
    folder = save(Path("yolos"), "yolos", transformers.YolosImageProcessor(size=SIDES))
    image = np.ascontiguousarray(IMAGE[:, :90])
    assert_same(load_detector(folder, tiling=False)(image), folder, image)


@pytest.mark.parametrize("shape", [(3, 3, 3), (1, 200, 3), (150, 200, 3)])
def test_frames_of_any_size_are_cut_and_run(detr, rt_detr, shape):
    for folder in (detr, rt_detr):
        found = load_detector(folder, scale=3)(np.full(shape, 128, np.uint8))
        assert (found.xyxy <= np.array(shape[1::-1] * 2) + 1e-3).all()


@pytest.mark.parametrize(
    ("names", "classes", "ids"),
    [(["N/A", "car", "N/A"], ["car"], [1]), (["crane", "car", "Crane"], ["crane", "car"], [0, 1])],
)
def test_unused_ids_are_dropped_and_namesakes_joined(rt_detr, names, classes, ids):
    plain = load_detector(rt_detr, tiling=False)(IMAGE)
    pipeline = load_detector(edited(rt_detr, id2label=dict(enumerate(names))), tiling=False)
    assert (pipeline.classes, pipeline.spec.category_ids) == (classes, ids)
    expected = [names[label].lower() for label in plain.class_id if names[label] != "N/A"]
    assert pipeline(IMAGE).data["class_name"].tolist() == expected


def test_stated_classes_replace_the_models(detr):
    assert load_detector(detr, classes=["a", "b", "c"]).classes == ["a", "b", "c"]
    with pytest.raises(InputError, match="has 3 classes, but --model-classes names 2"):
        load_detector(detr, classes=["a", "b"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"decoder_layers": 2}, r"do not fit its config: no model\.decoder\.layers\.1"),
        ({"id2label": {"0": "one"}}, r"class_labels_classifier.bias is \[4\], not \[2\]"),
        ({"model_type": "bert"}, "is a bert model, not one that detects"),
        ({"model_type": "mine", "auto_map": {"AutoConfig": "code.Config"}}, "needs code of its own"),
        ({"model_type": "mine"}, "cannot be opened as a Hugging Face model"),
    ],
)
def test_a_folder_that_cannot_be_used_is_refused_and_its_code_is_not_run(detr, changes, message):
    write(Path(folder := edited(detr, **changes), "code.py"), "open('ran', 'w')")
    with pytest.raises(InputError, match=message):
        load_detector(folder)
    assert not Path("ran").exists()


def test_a_config_cannot_ask_for_a_kernel(detr):
    model = load_detector(edited(detr, attn_implementation="someone/kernel")).detector.model
    assert model.config._attn_implementation in ("sdpa", "eager")


@pytest.mark.parametrize("name", ["model.safetensors", "preprocessor_config.json"])
def test_a_damaged_or_missing_file_is_refused(detr, name):
    path = Path(folder := edited(detr), name)
    for damage in (lambda: path.write_bytes(b"{"), path.unlink):
        damage()
        with pytest.raises(InputError, match="cannot be opened as a Hugging Face model"):
            load_detector(folder)


def test_half_precision_weights_run_in_full(detr):
    path = Path(folder := edited(detr, dtype="float16"), "model.safetensors")
    halved = {name: tensor.half() for name, tensor in safetensors.torch.load_file(path).items()}
    safetensors.torch.save_file(halved, path, {"format": "pt"})
    assert len(load_detector(folder, tiling=False)(IMAGE))


@pytest.mark.parametrize(("device", "message"), [("gpu", "must be auto, cpu"), ("cuda:99", "PyTorch finds")])
def test_a_device_that_is_not_there_is_refused(detr, device, message):
    with pytest.raises(InputError, match=message):
        load_detector(detr, device=device)


def test_a_name_that_cannot_be_fetched_says_so():
    with pytest.raises(InputError, match=r"no model at nobody/nothing.*HF_HUB_OFFLINE"):
        load_detector("nobody/nothing")


def test_the_backend_is_imported_without_its_libraries():
    script = "import sys, vantage.detect; assert not {'torch', 'transformers', 'detectron2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_predict_tracks_with_the_models_own_ids(detr, coco):
    folder = edited(detr, id2label={"0": "N/A", "1": "bar", "2": "tree"})
    assert main(["predict", folder, str(coco / "val"), "--track", "--threshold", "0.2", "--output", "out"]) == 0
    kinds = {(one["category_id"], one["category_name"]) for one in json.loads(Path("out/detections.json").read_text())}
    assert kinds and kinds <= {(1, "bar"), (2, "tree")}
    assert len(Path("out/tracks.csv").read_text().splitlines()) > 1


def test_eval_merges_the_models_classes_and_the_datasets(rt_detr, coco):
    assert main(["eval", rt_detr, "--dataset", str(coco), "--class", "thing=square,bar,tree", "OUTPUT_DIR", "out"]) == 0
    overall = json.loads(Path("out/results.json").read_text())["overall"]
    assert (list(overall["classes"]), overall["boxes"]) == (["thing"], 12)
    assert json.loads(Path("out/inference/detections.json").read_text())


@pytest.mark.slow
def test_the_real_detr_opens_by_name():
    script = (
        "from vantage.detect import load_detector; spec = load_detector('facebook/detr-resnet-50').spec; "
        "print(spec.sides, spec.category_ids[spec.classes.index('car')], 'N/A' in spec.classes)"
    )
    online = os.environ | {"HF_HUB_OFFLINE": "0"}
    done = subprocess.run([sys.executable, "-c", script], env=online, capture_output=True, text=True)
    if "There is no model at" in done.stderr:
        pytest.skip("the model cannot be fetched")
    assert done.stdout == "(800, 1333) 3 False\n", done.stderr
