"""Our costs of each kind of error beside the TIDE toolbox's, on the same detections. It needs `pip install tidecv`."""

import argparse
from pathlib import Path

from tidecv import TIDE, Data

from vantage.scoring.boxes import Truth
from vantage.scoring.files import file_scores
from vantage.scoring.mistakes import KINDS, Mistakes

_THEIRS = dict(zip(KINDS, ("Miss", "Bkg", "Cls", "Loc", "Both", "Dupe"), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("results", type=Path, help="as for `ndft score`")
    args = parser.parse_args()
    if not (scored := file_scores(args.dataset, args.results, protocol="coco").scored):
        return
    truth, found = Truth.from_records(scored.records, len(scored.classes)), scored.table.detections
    labelled, detected = Data("truth", 10**6), Data("found", 10**6)
    for boxes in (truth.objects, truth.crowds, truth.regions):
        add = labelled.add_ground_truth if boxes is truth.objects else labelled.add_ignore_region
        for frame, label, box in zip(boxes.frame.tolist(), boxes.label.tolist(), boxes.xywh.tolist(), strict=True):
            add(frame, label, box)
    for frame in range(truth.frames):  # or it passes over the frames without objects
        labelled.add_image(frame, str(frame))
    for row in zip(found.frame.tolist(), found.label.tolist(), found.score.tolist(), found.xywh.tolist(), strict=True):
        detected.add_detection(*row)
    (tide := TIDE()).evaluate(labelled, detected, mode=TIDE.BOX)
    ours, theirs = Mistakes.of(scored.table).costs(scored.overall.members) or {}, tide.get_main_errors()["found"]
    for kind, name in _THEIRS.items():
        print(f"{kind}: ours {ours[kind]:.3f}, TIDE's {theirs[name]:.3f}")


if __name__ == "__main__":
    main()
