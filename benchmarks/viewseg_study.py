"""What each part of ViewSeg adds, at equal steps. Run it again to go on where it stopped."""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ARMS = {
    "street-only": "VIEWSEG.LABELS street VIEWSEG.FILTER.STAGES 0",
    "flow": "VIEWSEG.FILTER.STAGES 0",
    "filter": "",
    "strong-filter": "VIEWSEG.FILTER.STAGES 3 VIEWSEG.FILTER.PER_CHANNEL True",
    "self-training": "VIEWSEG.SELF_TRAINING.ROUNDS 9",
    "one-step": "VIEWSEG.LABELS one-step",
    "true-labels": "VIEWSEG.LABELS all",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("climbs", help="from `vantage render DIR --kind climbs`")
    parser.add_argument("--output", type=Path, default=Path("output/viewseg-study"))
    parser.add_argument("--steps", default="800")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, each on one thread")
    args = parser.parse_args()

    def viewseg(name: str, *arguments: str) -> None:
        if not (args.output / name / "results.json").exists():
            command = [sys.executable, "-m", "viewseg.cli", *arguments, "--dataset", args.climbs, "--split", "test"]
            environment = os.environ | {"OMP_NUM_THREADS": "1"}
            subprocess.run([*command, "OUTPUT_DIR", args.output / name], env=environment, stdout=sys.stderr, check=True)

    def run(arm: str) -> None:
        common = "--config-file", "fast", "--resume", "SOLVER.MAX_ITER", args.steps, "SEED", args.seed
        viewseg(arm, "train", *common, *ARMS[arm].split())
        if arm == "self-training":
            viewseg("estimated-theta", "eval", str(args.output / arm), "VIEWSEG.THETA.ESTIMATE", "True")

    with ThreadPoolExecutor(args.jobs) as pool:
        list(pool.map(run, args.arms))
    print("| | mIoU | Pixel accuracy | At pose 0 | 5 | 10 | 15 | 19 | Best pose less worst |\n|---" + "|--:" * 8 + "|")
    for path in sorted(args.output.glob("*/results.json")):
        results = json.loads(path.read_text())
        poses = [pose["pixel_accuracy"] for pose in results["conditions"]["pose"].values()]
        overall = [results["overall"][key] for key in ("mIoU", "pixel_accuracy")]
        cells = (f"{value:.1f}" for value in (*overall, *poses[:-1:5], poses[-1], max(poses) - min(poses)))
        print("|", " | ".join([path.parent.name, *cells]), "|")


if __name__ == "__main__":
    main()
