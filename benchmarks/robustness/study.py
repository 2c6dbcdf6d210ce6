"""Does Vantage hold up under conditions that it was not trained on? Run it again to go on where it stopped.

docs/results.md has the protocol. After changing a preset, an option or the data, choose a new --output.
"""

import argparse
from pathlib import Path

import tables
from arms import BASELINE, DEFAULT, SCREENED
from runs import Run, Study
from shifts import SCREENING_FOLD, SHIFTS, Fold, folds_of, screening_fold

from vantage.files import write_text
from vantage.terminal import run_command

_DATES = "dates"  # new dates alone, with every condition in training


def main() -> None:
    parser, names = argparse.ArgumentParser(description=__doc__), [arm.name for arm in SCREENED]
    parser.add_argument("hit_uav", type=Path, help="HIT-UAV's folder; the frames of all its splits are used")
    parser.add_argument("--output", type=Path, default=Path("output/robustness"), help="default: %(default)s")
    parser.add_argument("--shifts", nargs="+", choices=[*SHIFTS, _DATES], default=["altitude", "view"])
    parser.add_argument("--screen", nargs="*", choices=names, metavar="ARM", help="screen these arms, or all, instead")
    parser.add_argument("--seeds", nargs="+", type=int, help="default: 0 to screen, and 1 to confirm")
    parser.add_argument("--stride", type=int, default=4, help="score every n-th real test frame (default: 4)")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time; with a GPU, scorers (default: 2)")
    parser.add_argument("--options", nargs="+", default=(), metavar="KEY VALUE", help="config keys for every run")
    args = parser.parse_args()
    if args.stride < 2:
        parser.error("--stride must be at least 2, so that screening has frames of its own.")
    is_screening = args.screen is not None
    seeds, columns = args.seeds or [int(not is_screening)], {n.title(): _folds(n, is_screening) for n in args.shifts}
    arms = [arm for arm in SCREENED if arm.name in (args.screen or names)] if is_screening else [BASELINE, DEFAULT]
    study = Study(args.hit_uav.resolve(), args.output.resolve(), args.stride, args.jobs, tuple(args.options))
    study.run([Run(fold, arm, seed) for seed in seeds for folds in columns.values() for fold in folds for arm in arms])
    text = tables.scores(study, columns, arms, seeds)
    text += "" if is_screening else "\n\n" + tables.gains(study, columns, seeds)
    write_text(study.output / f"{'screening' if is_screening else 'results'}.md", text + "\n")
    print(text)


def _folds(name: str, is_screening: bool) -> tuple[Fold, ...]:
    if name == _DATES:
        return (Fold(None, True, SCREENING_FOLD, True),) if is_screening else tuple(folds_of(SHIFTS["view"], True))
    return (screening_fold(SHIFTS[name]),) if is_screening else tuple(folds_of(SHIFTS[name]))


if __name__ == "__main__":
    raise SystemExit(run_command(main))
