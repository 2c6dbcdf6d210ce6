import numpy as np
import pytest
import torch
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.evaluation import COCOEvaluator
from detectron2.structures import Boxes, BoxMode, Instances
from hypothesis import given
from hypothesis import strategies as st
from oracle import pycocotools_scores
from toys import add_box

from ndft.evaluator import ConditionEvaluator
from vantage.data.dataset import new_record
from vantage.data.nuisances import WEATHER, Nuisance
from vantage.scoring import boxes as boxes_module
from vantage.scoring.boxes import BoxTable, Truth
from vantage.scoring.protocols import PROTOCOLS
from vantage.scoring.summary import reduce, score
from vantage.scoring.table import match

CLASSES = ["a", "b", "c"]


def random_case(seed, frames=8):
    """Boxes on a coarse grid and scores of one digit, so that overlaps and scores tie."""
    rng = np.random.default_rng(seed)

    def box(largest=6):
        return (4.0 * np.append(rng.integers(0, 6, 2), rng.integers(2, largest, 2))).tolist()

    records, rows = [], []
    for frame in range(frames):
        record = new_record(f"{frame}.jpg", frame, light=["day", "night", None][rng.integers(3)])
        for _ in range(rng.integers(7)):
            add_box(record, box(), int(rng.integers(3)), crowd=rng.random() < 0.15)
        record["ignore_regions"] = [box(9) for _ in range(rng.integers(2))]
        for entry in list(record["annotations"]) * 2:
            if rng.random() < 0.6:
                jittered = np.array(entry["bbox"]) + 2 * rng.integers(-1, 2, 4) * (rng.random() < 0.7)
                rows.append([frame, entry["category_id"], *jittered, rng.integers(1, 10) / 10])
        rows += [[frame, rng.integers(3), *box(), rng.integers(1, 10) / 10] for _ in range(rng.integers(4))]
        records.append(record)
    return records, BoxTable.from_rows(rng.permutation(np.array(rows).reshape(-1, 7)))


@given(st.integers(0, 10_000))
def test_each_subset_equals_pycocotools_on_that_subset_alone(seed):
    records, detections = random_case(seed)
    results = score(records, detections, CLASSES, [WEATHER], PROTOCOLS["coco"]).results()
    subsets = [(results["overall"], range(len(records)))] + [
        (scores, [i for i, record in enumerate(records) if record["conditions"].get("light", "unknown") == light])
        for light, scores in results["conditions"].get("weather", {}).items()
    ]
    for scores, frames in subsets:
        expected = pycocotools_scores(records, detections, len(CLASSES), frames)
        assert {key: scores[key] for key in expected} == pytest.approx(expected, abs=1e-9)
        assert scores["images"] == len(frames)


def test_pairing_in_small_parts_changes_nothing(monkeypatch):
    records, detections = random_case(1, frames=30)
    whole = [score(records, detections, CLASSES, [], protocol).results() for protocol in PROTOCOLS.values()]
    monkeypatch.setattr(boxes_module, "_PAIRS_AT_ONCE", 3)
    assert [score(records, detections, CLASSES, [], protocol).results() for protocol in PROTOCOLS.values()] == whole


def test_a_frame_with_weight_two_counts_as_two_frames():
    records, detections = random_case(2)
    detections = BoxTable(detections.frame, detections.label, detections.xywh, np.linspace(0, 1, len(detections)))
    table = match(Truth.from_records(records, 3), detections, PROTOCOLS["coco"])
    first = detections[detections.frame == 0]
    rows = [np.column_stack([d.frame + shift, d.label, d.xywh, d.score]) for d, shift in ((detections, 0), (first, 8))]
    expected = pycocotools_scores([*records, records[0]], BoxTable.concatenate(rows), 3, range(9))
    assert reduce(table, np.array([2] + [1] * 7), CLASSES)["AP"] == pytest.approx(expected["AP"])


def frame(*objects, regions=(), crowds=(), **conditions):
    """Objects are (label, box)."""
    record = new_record("frame.jpg", 0, **conditions)
    for entries, crowd in ((objects, False), (crowds, True)):
        for label, box in entries:
            add_box(record, box, label, crowd)
    record["ignore_regions"] = list(regions)
    return record


def overall(protocol, records, *rows):
    return score(records, BoxTable.from_rows(rows), CLASSES, [], PROTOCOLS[protocol]).results()["overall"]


OBJECT = [0, 0, 10, 10]
HIT = [0, 0, *OBJECT, 0.5]


@pytest.mark.parametrize(
    ("box", "ap"),
    [([101, 101, 48, 48], 100), ([100, 101, 48, 48], 50), ([101, 101, 49, 48], 50), ([140, 110, 20, 20], 50)],
    ids=["strictly inside", "on the left edge", "on the right edge", "across two regions"],
)
def test_uavdt_drops_only_detections_strictly_inside_one_region(box, ap):
    record = frame((0, OBJECT), regions=[[100, 100, 50, 50], [150, 100, 50, 50]])
    assert overall("uavdt", [record], HIT, [0, 0, *box, 0.9])["AP70"] == ap


def test_uavdt_keeps_ground_truth_inside_regions_and_in_frames_without_detections():
    records = [
        frame((0, OBJECT), (0, [110, 110, 10, 10]), regions=[[100, 100, 50, 50]]),
        frame((0, OBJECT), (0, OBJECT)),
    ]
    assert overall("uavdt", records, HIT, [0, 0, 110, 110, 10, 10, 0.9])["AP70"] == 25


@pytest.mark.parametrize(("height", "ap"), [(7, 100), (6.9, 0)])
def test_uavdt_matches_from_an_iou_of_exactly_0_7(height, ap):
    assert overall("uavdt", [frame((0, OBJECT))], [0, 0, 0, 0, 10, height, 1])["AP70"] == ap


def test_uavdt_integrates_the_whole_envelope_over_pooled_frames():
    """Hit, miss, miss, hit, hit of four objects: precision 1, then 3/5 twice once the envelope lifts 2/4."""
    miss = [50, 50, 10, 10]
    rows = [[0, 0, *OBJECT, 0.9], [1, 0, *miss, 0.8], [0, 0, *miss, 0.7], [2, 0, *OBJECT, 0.6], [1, 0, *OBJECT, 0.5]]
    assert overall("uavdt", [frame((0, OBJECT))] * 4, *rows)["AP70"] == pytest.approx(100 * (1 + 0.6 + 0.6) / 4)


@pytest.mark.parametrize(("protocol", "ap"), [("uavdt", 100), ("coco", 100 * 84 / 101), ("visdrone", 100 * 500 / 600)])
def test_only_uavdt_has_no_cap(protocol, ap):
    boxes = [[20 * index, 0, 10, 10] for index in range(600)]
    record = frame(*((0, box) for box in boxes))
    assert overall(protocol, [record], *([0, 0, *box, 0.5] for box in boxes))["AP"] == pytest.approx(ap)


def test_visdrones_cap_is_for_all_classes_together():
    alarms = [[0, 1, 50, 50, 10, 10, 0.9]] * 500
    assert overall("visdrone", [frame((0, OBJECT))], *alarms, HIT)["AP"] == 0
    assert overall("visdrone", [frame((0, OBJECT))], *alarms[1:], HIT)["AP"] == 100


@pytest.mark.parametrize(
    ("regions", "dropped"),
    [
        ([[100, 100, 5, 10]], True),
        ([[100, 100, 4, 10]], False),
        ([[100, 100, 3, 10], [107, 100, 3, 10]], True),
        ([[100, 100, 4, 10], [100, 100, 4, 10]], False),
    ],
    ids=["half", "less", "two regions add up", "an overlap counts once"],
)
def test_visdrone_drops_boxes_that_the_mask_half_covers(regions, dropped):
    box = [100, 100, 10, 10]
    assert overall("visdrone", [frame((0, OBJECT), regions=regions)], HIT, [0, 0, *box, 0.9])["AP"] == (
        100 if dropped else 50
    )
    assert overall("visdrone", [frame((0, OBJECT), (0, box), regions=regions)], HIT)["AP"] == (100 if dropped else 50)


def test_a_visdrone_crowd_excuses_only_its_own_class():
    inside = [[0, 0, 110, 110, 10, 10, 0.9]] * 2
    assert overall("visdrone", [frame((0, OBJECT), crowds=[(0, [100, 100, 50, 50])])], HIT, *inside)["AP"] == 100
    assert overall("visdrone", [frame((0, OBJECT), crowds=[(1, [100, 100, 50, 50])])], HIT, *inside)[
        "AP"
    ] == pytest.approx(100 / 3)


def test_visdrone_weights_a_class_by_the_images_that_hold_it():
    records = [frame((0, OBJECT), (0, [20, 0, 10, 10]), (1, OBJECT)), frame((1, OBJECT)), frame((1, OBJECT))]
    scores = overall("visdrone", records, HIT, [0, 0, 20, 0, 10, 10, 0.5])
    assert scores["AP"] == 25  # class a, perfect, is in one image; class b, missed, is in three


def test_a_frame_is_scored_under_each_of_its_views_and_an_empty_subset_is_null():
    view = Nuisance("view", "view", ("front", "side", "bird"))
    records = [frame((0, OBJECT), view=["front", "side"]), frame((0, OBJECT), view="side"), frame((0, OBJECT))]
    subsets = score(records, BoxTable.from_rows([HIT]), CLASSES, [view], PROTOCOLS["uavdt"]).results()["conditions"][
        "view"
    ]
    assert {name: (s["AP70"], s["images"]) for name, s in subsets.items()} == {
        "front": (100, 1),
        "side": (50, 2),
        "bird": (None, 0),
        "unknown": (0, 1),
    }


def test_no_detections_score_zero():
    assert [overall(name, [frame((0, OBJECT))])["AP"] for name in PROTOCOLS] == [0, 0, 0]


def test_the_evaluator_scores_300_perfect_boxes_of_a_registered_dataset_from_fresh_ground_truth():
    for shift in (0, 7):  # the second time, the same name holds other boxes
        corners = [[20 * index + shift, 0, 20 * index + shift + 10, 10] for index in range(300)]
        annotations = [{"bbox": box, "bbox_mode": BoxMode.XYXY_ABS, "category_id": 0} for box in corners]
        record = {"file_name": "a.jpg", "image_id": 5, "annotations": annotations, "conditions": {"light": "night"}}
        DatasetCatalog.pop("perfect", None)
        DatasetCatalog.register("perfect", lambda record=record: [record])
        MetadataCatalog.get("perfect").thing_classes = ["thing"]
        evaluator = ConditionEvaluator("perfect", output_dir="out")
        found = Instances(
            (10, 6000), pred_boxes=Boxes(torch.tensor(corners)), scores=torch.ones(300), pred_classes=torch.zeros(300)
        )
        evaluator.process([record], [{"instances": found}])
        results = evaluator.evaluate()
        assert isinstance(evaluator, COCOEvaluator)
        assert results["overall"]["AP"] == results["conditions"]["weather"]["night"]["AP"] == 100
