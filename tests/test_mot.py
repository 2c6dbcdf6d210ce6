"""`ndft score --protocol mot`, against TrackEval."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from toys import SHARED, needs_shared, write

from ndft.cli import main


def score(capsys, *arguments):
    assert main(["score", *map(str, arguments), "--protocol", "mot", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def save_rows(path, rows):
    write(Path(path), "".join(",".join(f"{value:g}" for value in row) + "\n" for row in rows))


def sequence(name, truth, ignored=(), flags="1,0,0,1,0,0,1,0,0,0"):
    for ending, rows in (("gt", truth), ("gt_whole", truth), ("gt_ignore", ignored)):
        save_rows(f"data/GT/{name}_{ending}.txt", rows)
    write(Path(f"data/M_attr/test/{name}_attr.txt"), flags)


def perturbed(truth, rng):
    """Shifted boxes, gaps, swapped ids, ghosts, and rows past the last frame."""
    rows = truth[rng.random(len(truth)) > 0.15, :6].copy()
    rows[:, 2:] += rng.normal(0, 0.08, (len(rows), 4)) * np.tile(rows[:, 4:], 2)
    rows[:, 1] += 1000 * ((rows[:, 1] % 3 == 0) & (rows[:, 0] % 40 > 20))
    ghosts = np.add(rows[::7], [3, 5000, 60, 40, 0, 0])
    return np.vstack([rows, ghosts]).round(1)


def by_trackeval(names):
    """UAVDT's rule by hand, then TrackEval's own overlaps, metrics and combination."""
    from trackeval.datasets._base_dataset import _BaseDataset
    from trackeval.metrics import CLEAR, HOTA, Identity

    metrics, results = [CLEAR({"PRINT_CONFIG": False}), Identity({"PRINT_CONFIG": False}), HOTA()], {}
    for name in names:
        paths = f"data/GT/{name}_gt.txt", f"results/{name}.txt", f"data/GT/{name}_gt_ignore.txt"
        truth, tracks, regions = (
            np.array([line.split(",")[:6] for line in Path(path).read_text().split()], float).reshape(-1, 6)
            for path in paths
        )
        kept = [
            frame <= truth[:, 0].max()
            and not any(
                x > a and y > b and x + w < a + c and y + h < b + d
                for a, b, c, d in regions[regions[:, 0] == frame, 2:]
            )
            for frame, _, x, y, w, h in tracks
        ]
        data, boxes = {"num_timesteps": int(truth[:, 0].max())}, []
        for key, rows in (("gt", truth), ("tracker", tracks[kept])):
            distinct, ids = np.unique(rows[:, 1], return_inverse=True)
            frames = [rows[:, 0] == frame + 1 for frame in range(data["num_timesteps"])]
            data |= {
                f"{key}_ids": [ids[one] for one in frames],
                f"num_{key}_ids": len(distinct),
                f"num_{key}_dets": len(rows),
            }
            boxes.append([rows[one, 2:] for one in frames])
        data["similarity_scores"] = list(map(_BaseDataset._calculate_box_ious, *boxes, strict=True))
        results[name] = [metric.eval_sequence(data) for metric in metrics]
    total = {}
    for place, metric in enumerate(metrics):
        total |= metric.combine_sequences({name: one[place] for name, one in results.items()})
    shares = {"MT": "MTR", "ML": "MLR"} | {key: key for key in ("IDF1", "IDP", "IDR", "MOTA", "MOTP", "HOTA")}
    counts = {"FP": "CLR_FP", "FN": "CLR_FN", "IDS": "IDSW", "FM": "Frag"}
    return {key: 100 * np.mean(total[name]) for key, name in shares.items()} | {
        key: total[name] for key, name in counts.items()
    }


def assert_agrees(scores, names):
    expected = by_trackeval(names)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert expected["IDS"] > 0 and expected["FP"] > 0


def test_each_condition_agrees_with_trackeval(capsys):
    rng = np.random.default_rng(0)
    for name, flags in (("M1", "1,0,0,1,0,0,1,0,0,0"), ("M2", "0,1,0,1,0,0,1,0,0,0")):
        truth = np.array(
            [[t, id_, 30 * id_ + t, 20 * id_, 25, 18] for id_ in range(1, 8) for t in range(id_, 60)], float
        )
        sequence(name, truth, [[t, 1, 90, 60, 150, 90] for t in range(1, 60)], flags)
        save_rows(f"results/{name}.txt", perturbed(truth, rng))
    results = score(capsys, "data", "results")
    assert_agrees(results["overall"], ["M1", "M2"])
    assert_agrees(results["conditions"]["weather"]["night"], ["M2"])
    assert results["conditions"]["altitude"]["high"]["IDF1"] is None


@needs_shared
def test_it_agrees_with_trackeval_on_uavdts_own_ground_truth(capsys):
    names, rng = ["M0203", "M0403"], np.random.default_rng(0)
    with tarfile.open(SHARED / "uavdt/GT.tar.xz") as archive:
        archive.extractall("data", [one for one in archive if Path(one.name).name[:5] in names], filter="data")
    for name in names:
        save_rows(f"results/{name}.txt", perturbed(np.loadtxt(f"data/GT/{name}_gt.txt", delimiter=","), rng))
    assert_agrees(score(capsys, "data", "results")["overall"], names)


def test_a_hand_worked_switch_and_a_missing_sequence(capsys):
    truth = [[frame, 1, 0, 0, 10, 10] for frame in range(1, 5)]
    sequence("M1", truth)
    sequence("M2", truth)
    save_rows("results/mot/M1.txt", [[frame, 1 + (frame == 4), 0, 0, 10, 10] for frame in range(1, 6)])
    results = score(capsys, "data", "results")
    expected = {"IDS": 1, "FN": 4, "FP": 0, "MOTA": 37.5, "IDP": 75, "IDR": 37.5, "MT": 50, "ML": 50}
    assert {key: results["overall"][key] for key in expected} == expected
    assert any("M2.txt count as missed" in warning for warning in results["warnings"])


def test_a_repeated_id_and_a_dataset_without_ids_are_refused(coco, capsys):
    sequence("M1", [[1, 1, 0, 0, 10, 10]])
    save_rows("M1.txt", [[1, 7, 0, 0, 10, 10]] * 2)
    save_rows("val.txt", [[1, 7, 0, 0, 10, 10]])
    for arguments, message in (
        (["data", "M1.txt"], "frame 1 has the id 7 more than once"),
        ([str(coco), "val.txt"], "track_id"),
    ):
        assert main(["score", *arguments, "--protocol", "mot"]) == 2
        assert message in capsys.readouterr().err


def test_motchallenges_sequences_are_named_by_their_folders(capsys):
    for name, result in (("a", "a.txt"), ("b", "b/img1.txt")):  # the second as `predict --track` names it
        save_rows(f"data/val/{name}/gt/gt.txt", [(1, 1, 5, 5, 20, 20, 1, 1, 1), (2, 1, 6, 5, 20, 20, 1, 1, 1)])
        save_rows(f"results/{result}", [(1, 9, 5, 5, 20, 20)])
    assert score(capsys, "data", "results")["overall"]["MOTA"] == 50
