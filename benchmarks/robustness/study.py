"""Does Vantage hold up under conditions that it was not trained on? Run it again to go on where it stopped."""

import argparse
from pathlib import Path

from arms import SCREENED
from pooling import average_precision
from runs import Study
from shifts import SCREENING_FOLD, SHIFTS, Fold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hit_uav", type=Path, help="HIT-UAV's folder; the frames of all its splits are used")
    parser.add_argument("--output", type=Path, default=Path("output/robustness"))
    parser.add_argument("--shifts", nargs="+", choices=SHIFTS, default=list(SHIFTS))
    parser.add_argument("--arms", nargs="*", default=[])
    parser.add_argument("--steps", type=int, default=240, help="of the warm-up, and of each branch")
    parser.add_argument("--stride", type=int, default=4, help="score every n-th real test frame")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time")
    args = parser.parse_args()
    study = Study(args.hit_uav.resolve(), args.output.resolve(), args.seed, args.steps, args.stride, args.jobs)
    folds = [Fold(s, s.is_real, SCREENING_FOLD * s.is_real, True) for s in map(SHIFTS.__getitem__, args.shifts)]
    study.run((fold, arm) for fold in folds for arm in SCREENED if arm.name in args.arms)
    for fold in [] if args.arms else folds:
        for arm in SCREENED:
            if study.is_done(fold, arm):
                runs = ((fold, study.home(fold) / arm.name),)
                print(fold.name, arm.name, *(f"{average_precision(runs, fold.shift, s):.1f}" for s in (True, False)))


if __name__ == "__main__":
    main()
