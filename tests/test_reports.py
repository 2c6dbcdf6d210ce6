"""report.html, its intervals, `ndft compare` and `ndft demo`."""

import base64
import io
import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from toys import TINY_FAST, add_box, make_coco, options, write

from ndft.cli import main
from ndft.compare import differences
from ndft.demo import run_demo
from ndft.reports.detections import run_sections
from vantage.data.dataset import new_record
from vantage.data.folder import open_dataset
from vantage.data.nuisances import WEATHER
from vantage.media.video import describe
from vantage.reports.examples import top_frames
from vantage.scoring.analysis import Analysis
from vantage.scoring.boxes import BoxTable
from vantage.scoring.intervals import estimate, resample_groups
from vantage.scoring.protocols import PROTOCOLS
from vantage.scoring.resampling import resampled_scores
from vantage.scoring.summary import reduce, score
from vantage.synthetic.plan import Plan


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.images, self.text = set(), [], ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            kind, content = re.fullmatch(r"data:image/(\w+).*;base64,(.+)", dict(attributes)["src"]).groups()
            self.images.append((kind, dict(attributes)["alt"], base64.b64decode(content)))

    def handle_data(self, data):
        self.text += data


def flights(groups, frames=4):
    """Two objects a frame. Odd flights are at night."""
    records = []
    for index in range(groups * frames):
        group = index // frames
        records.append(new_record(f"{index}.png", index, f"flight{group}", light=("day", "night")[group % 2]))
        for label in range(2):
            add_box(records[-1], [20 * label, 0, 10, 10], label)
    return records


def detector(records, rng, recalls, protocol="coco"):
    """Finds each object with its flight's probability, a little off, among false alarms."""
    rows = []
    for frame, record in enumerate(records):
        for label in range(2):
            if rng.random() < recalls[int(record["group"][6:])]:
                rows.append((frame, label, 20 * label + rng.uniform(0, 2), 0, 10, 10, rng.uniform(0.3, 1)))
            rows.append((frame, label, 50, 50, 10, 10, rng.uniform(0, 0.5)))
    return score(records, BoxTable.from_rows(rows), ["a", "b"], [WEATHER], PROTOCOLS[protocol])


@pytest.mark.parametrize(("protocol", "metric"), [("uavdt", "AP70"), ("visdrone", "AP"), ("coco", "AP50")])
def test_a_resample_scores_as_its_flights_repeated_would(protocol, metric):
    rng, records = np.random.default_rng(0), flights(8)
    scored = detector(records, rng, rng.uniform(0.2, 1, 8), protocol)
    values, groups = resampled_scores(scored.table, scored.overall.members, records, metric)
    numbers, drawn = resample_groups(records)
    expected = [reduce(scored.table, counts[numbers].astype(int), "ab")[metric] for counts in drawn[:20]]
    assert groups == 8
    assert values[:20] == pytest.approx(expected, abs=1 if protocol == "coco" else 1e-3)


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    rng, records = np.random.default_rng(1), flights(8, frames=10)
    truth = detector(flights(1500, frames=10), rng, rng.uniform(0.3, 1, 1500)).overall.scores["AP50"]
    covered = []
    for _ in range(100):
        scored = detector(records, rng, rng.uniform(0.3, 1, 8))
        value = scored.overall.scores["AP50"]
        margin = estimate(value, *resampled_scores(scored.table, scored.overall.members, records, "AP50")).margin
        covered.append(abs(value - truth) <= margin)
    assert 0.88 <= np.mean(covered) <= 0.99


def test_the_spread_of_seeds_widens_an_interval_by_welchs_rule():
    change = estimate(3, np.zeros(10), 20, [[1, 2, 3], [4, 5, 6]])
    assert change.margin == pytest.approx(2.776 * (2 / 3) ** 0.5, abs=1e-3)  # Student's t for four degrees of freedom
    assert [change.verdict, estimate(-3, np.zeros(10), 20).verdict] == ["better", "worse"]
    assert estimate(50, np.zeros(10), 4).verdict == estimate(0, np.zeros(10), 20).verdict == "can't tell"


def test_a_gain_at_night_is_found_there_and_not_by_day():
    rng, records = np.random.default_rng(2), flights(24, frames=10)
    recalls = rng.uniform(0.2, 0.7, 24)
    before, after = (detector(records, rng, recalls + gain * (np.arange(24) % 2)) for gain in (0, 0.3))
    verdicts = {one.subset.title: one.change.verdict for one in differences([before], [after], "AP50")}
    assert verdicts == {"weather: day": "can't tell", "weather: night": "better", "overall": "better"}


def test_the_worst_condition_is_marked_and_few_groups_give_no_interval():
    scored = detector(flights(6), np.random.default_rng(0), [1, 0.3] * 3)
    section = run_sections(Analysis.of(scored))[0]
    (day, night), (overall,) = section.tables[0].parts
    assert (day.mark, night.mark, night.cells[0]) == ("", "worst", "weather: night")
    assert day.cells[2] == "too few groups"
    assert re.fullmatch(r"[\d.]+ to [\d.]+", overall.cells[2])
    assert any("at least 5 groups" in note for note in section.notes)


def test_examples_come_from_different_flights_first():
    assert top_frames(np.array([5, 9, 0, 1, 2, 0]), flights(3, frames=2), 4) == [1, 4, 3, 0]


def test_a_run_and_an_evaluation_each_write_a_whole_page(trained):
    _, run = trained
    assert main(["eval", str(run), "OUTPUT_DIR", "again"]) == 0
    overall = json.loads((run / "results.json").read_text())["overall"]
    for page in (Page(run / "report.html"), Page("again/report.html")):
        assert f"AP is {overall['AP']:.1f} overall" in page.text
        captions = " ".join(caption for _, caption, _ in page.images)
        assert all(part in captions for part in ("By class", "By view", "Losses", "weather adversary", "missed"))
        assert not page.tags & {"script", "link", "iframe"}


def test_names_stay_text(tmp_path):
    evil = "<script>alert(1)<&$^_$ 車"
    data = make_coco(tmp_path / "<b>data")
    for path in data.rglob("*.json"):
        document = json.loads(path.read_text())
        document["categories"][0]["name"] = evil
        write(path, document)
    command = ["train", "--config-file", "fast", "--dataset", str(data), *TINY_FAST, "SOLVER.MAX_ITER", "2"]
    assert main([*command, "OUTPUT_DIR", '<u>"run']) == 0
    page = Page('<u>"run/report.html')
    assert not page.tags & {"script", "b", "u"}
    assert evil in page.text and '<u>"run on <b>data-val' in page.text
    assert evil in ElementTree.fromstring(page.images[0][2]).itertext()


def test_a_run_with_nothing_to_score_still_shows_its_curves(coco):
    assert main(["train", "--config-file", "fast", "--dataset", str(coco), *TINY_FAST, "DATASETS.TEST", "()"]) == 0
    page = Page("output/fast/report.html")
    assert "no val or test split" in page.text and page.images[0][1] == "Losses"


def results_file(path, data, keep):
    dataset = open_dataset(data)
    entries = [
        {"image_id": record["image_id"], "category_id": dataset.category_ids[box["category_id"]], "bbox": box["bbox"]}
        for frame, record in enumerate(dataset.records("val"))
        for box in record["annotations"]
        if keep(frame, box["category_id"])
    ]
    return str(write(Path(path), [entry | {"score": 0.9} for entry in entries]))


def test_compare_boxes_newly_found_objects_in_red_and_lost_ones_in_blue(trained, capsys):
    data, _ = trained
    old = results_file("old.json", data, lambda frame, label: label == 0)
    new = results_file("new.json", data, lambda frame, label: label == 1 or frame > 0)
    assert main(["compare", old, f"ours={new}", "--dataset", str(data), "--json"]) == 0
    overall = json.loads(capsys.readouterr().out)["runs"]["ours"]["overall"]
    assert overall["reference"] == [50] and overall["difference"] == pytest.approx(50 * 92 / 101)
    page = Page("output/comparison.html")
    assert "Of 24 objects, ours finds 12 that old.json misses, and loses 1." in page.text
    _, caption, content = page.images[-1]
    assert caption.endswith("1 newly found, 1 lost")
    pixels = np.asarray(Image.open(io.BytesIO(content))).astype(int)
    red, blue = (np.nonzero(abs(pixels - colour).max(axis=2) < 25)[1] for colour in ((255, 42, 42), (41, 182, 255)))
    assert blue.max() < 410 and red.min() > 390  # the lost square is on the left, the found bar on the right


def test_compare_takes_sets_of_seeds_in_any_spelling(trained, capsys):
    _, run = trained
    for name in ("base/0", "base/1", "lr=1-a", "lr=1-b"):
        shutil.copytree(run, name, ignore=shutil.ignore_patterns("*.pth"))
    for second in ("lr=1-*", "lr=1-a,lr=1-b", "new=lr=1-?"):
        assert main(["compare", "base", second, "--json", "--metric", "AP50"]) == 0
        (arm,) = json.loads(capsys.readouterr().out)["runs"].values()
        expected = json.loads((run / "results.json").read_text())["conditions"]["weather"]["night"]["AP50"]
        assert arm["conditions"]["weather"]["night"]["scores"] == [expected] * 2
        assert (arm["overall"]["difference"], arm["overall"]["verdict"]) == (0, "can't tell")


def test_compare_refuses_what_is_not_a_pair(trained, coco, capsys):
    _, run = trained
    assert main(["eval", str(run), "--dataset", str(coco), *options(OUTPUT_DIR="other")]) == 0
    Path("empty").mkdir()
    for arguments, message in [
        ([run], "at least two runs"),
        ([run, run], "named twice"),
        ([run, "other"], "scored on different data"),
        ([run, "missing"], "missing does not exist"),
        ([run, "empty"], "holds no detections.json"),
        (["other", run, "--dataset", coco], "is for other images"),
    ]:
        assert main(["compare", *map(str, arguments)]) == 2
        assert message in capsys.readouterr().err


@pytest.mark.slow
def test_the_demo_leaves_two_runs_their_comparison_drawings_and_a_tracked_clip(tmp_path):
    comparison = run_demo(tmp_path / "demo", TINY_FAST, Plan(towns=1, shots=6, frames=1))
    assert (comparison.reference.name, comparison.challengers[0][0].name) == ("baseline", "with-logs")
    assert "this differs: the use of flight logs (off → on)." in Page("demo/comparison.html").text
    assert describe(Path("demo/tracked/flight.mp4")).frames == 60 and Path("demo/tracked/tracks.csv").exists()
    assert len(list(Path("demo/drawn").rglob("*.jpg"))) == 6


def test_the_demo_keeps_out_of_a_folder_that_is_not_its_own(tmp_path, capsys):
    write(tmp_path / "mine.txt", "mine")
    assert main(["demo", "--output", str(tmp_path)]) == 2
    assert "holds other files" in capsys.readouterr().err
