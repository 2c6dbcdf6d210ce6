"""The paper's Table 4 on UAVDT: one warm-up, then equal steps for the baseline and each set of nuisances.

All 30 training sequences train, and the final checkpoints are scored. Run it again to go on where it stopped.
"""

import argparse
import contextlib
import sys
from pathlib import Path

from ndft.project import NDFT
from vantage.files import read_json
from vantage.models.jobs import Job
from vantage.terminal import figure, print_table, run_command

ARMS = ("baseline", "A", "V", "W", "A+V", "A+W", "V+W", "A+V+W")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("uavdt", help="the folder with UAV-benchmark-M, its boxes and M_attr")
    parser.add_argument("opts", nargs="*", metavar="KEY VALUE", help="config values for every run")
    parser.add_argument("--output", type=Path, default=Path("output/table4"), help="default: %(default)s")
    parser.add_argument("--num-gpus", type=int, default=1, metavar="N")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_intermixed_args()

    def train(preset: str, name: str, *own: str) -> Path:
        if not ((folder := args.output / name) / "report.html").exists():
            opts = ["DATASETS.TRAIN", "trainval", *args.opts, *own, "OUTPUT_DIR", str(folder)]
            with contextlib.redirect_stdout(sys.stderr):
                NDFT().run(Job(preset, args.uavdt, "test", resume=True, num_gpus=args.num_gpus, opts=opts))
        return Path(folder)

    warmup = train("baseline", "warm-up", "DATASETS.TEST", "()", "SOLVER.STEPS", "[]", "SEED", str(2 * args.seed))
    start = "MODEL.WEIGHTS", str(warmup), "NDFT.WARMUP_FRACTION", "0", "SEED", str(2 * args.seed + 1)
    results = [read_json(train(arm, arm, *start) / "results.json") for arm in ARMS]
    sections = [
        [[f"{key}: {name}", *(figure(one["conditions"][key][name]["AP70"]) for one in results)] for name in subsets]
        for key, subsets in results[0]["conditions"].items()
    ]
    overall = ["overall", *(figure(one["overall"]["AP70"]) for one in results)]
    print_table("AP70 on UAVDT's test split", ["", *ARMS], [*sections, [overall]])


if __name__ == "__main__":
    sys.exit(run_command(main))
