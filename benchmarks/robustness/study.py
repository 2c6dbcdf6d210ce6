"""Does Vantage hold up under conditions that it was not trained on? Run it again to go on where it stopped.

docs/results.md has the protocol. After changing a preset or the data, choose a new --output.
"""

import argparse
from pathlib import Path

import tables
import uses
from arms import BASELINE, CONFIRMED, SCREENED
from runs import Study
from shifts import SHIFTS, Shift, folds_of, screening_fold

from vantage.files import write_text
from vantage.terminal import run_command


def screen(study: Study, shifts: list[Shift], names: list[str]) -> list[str]:
    study.run((screening_fold(shift), arm) for shift in shifts for arm in SCREENED if arm.name in names)
    return [tables.screening(study, shifts)]


def confirm(study: Study, shifts: list[Shift]) -> list[str]:
    wanted = [(fold, arm) for arm in CONFIRMED for shift in shifts for fold in folds_of(shift)]
    ceilings = dict.fromkeys((fold, BASELINE) for shift in shifts for fold in folds_of(shift, ceiling=True))
    study.run([*wanted, *ceilings])
    parts = [tables.scores(study, shifts), *(tables.gains(study, shifts, seen) for seen in (False, True))]
    parts.append(tables.by_fold(study, shifts))
    if len(shifts) == len(SHIFTS):
        parts += [uses.probing(study), uses.transfer(study), uses.tracking(study)]
    return parts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hit_uav", type=Path, help="HIT-UAV's folder; the frames of all its splits are used")
    parser.add_argument("--output", type=Path, default=Path("output/robustness"), help="default: %(default)s")
    parser.add_argument("--shifts", nargs="+", choices=SHIFTS, default=list(SHIFTS))
    names = [arm.name for arm in SCREENED]
    parser.add_argument("--screen", nargs="*", choices=names, metavar="ARM", help="screen these arms, or all, instead")
    parser.add_argument("--steps", type=int, default=240, help="of the warm-up, and of each branch (default: 240)")
    parser.add_argument("--stride", type=int, default=4, help="score every n-th real test frame (default: 4)")
    parser.add_argument("--seed", type=int, help="default: 0 to screen, and 1 to confirm")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time (default: 2)")
    args = parser.parse_args()
    if args.stride < 2:
        parser.error("--stride must be at least 2, so that screening has frames of its own.")
    is_screening, shifts = args.screen is not None, [SHIFTS[name] for name in dict.fromkeys(args.shifts)]
    seed = int(not is_screening) if args.seed is None else args.seed
    study = Study(args.hit_uav.resolve(), args.output.resolve(), seed, args.steps, args.stride, args.jobs)
    text = "\n\n".join(screen(study, shifts, args.screen or names) if is_screening else confirm(study, shifts))
    write_text(study.output / f"{'screening' if is_screening else 'results'}.md", text + "\n")
    print(text)


if __name__ == "__main__":
    raise SystemExit(run_command(main))
