"""The files in checkpoints/ are what users have stored. If a test fails, add a migration; never replace a file."""

from pathlib import Path

import numpy as np
import pytest
from toys import TERRAIN, scene, terrain

from ndft.project import load_predictor
from viewseg.project import load_segmenter

STORED = Path(__file__).parent / "checkpoints"


@pytest.mark.parametrize("name", ["format-1.pth", "format-1.onnx"])
def test_a_detector_still_finds_its_objects(name):
    predictor = load_predictor(STORED / name)
    image, boxes = scene(np.random.default_rng(5))
    found = predictor(image)[:2]
    assert list(predictor.classes) == ["square", "bar"]
    assert sorted(found.pred_classes.tolist()) == [0, 1]
    for label, corners in zip(found.pred_classes.tolist(), found.pred_boxes.tensor.tolist(), strict=True):
        x, y, width, height = boxes[label][1]
        assert corners == pytest.approx([x, y, x + width, y + height], abs=2)


@pytest.mark.parametrize("name", ["viewseg-format-1.pth", "viewseg-format-1.onnx"])
def test_a_segmenter_still_tells_its_classes(name):
    segmenter, (image, mask) = load_segmenter(STORED / name), terrain(np.random.default_rng(5), height=64)
    assert tuple(segmenter.classes) == TERRAIN
    assert (segmenter(image) == mask).mean() > 0.9
