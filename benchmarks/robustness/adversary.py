"""Does the adversary help where it should? Run it again to go on where it stopped.

In each setting, the best adversary and its best rival are chosen with seed 0, and then compared on other frames with
other seeds. docs/results.md has the settings.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from arms import Arm
from pooling import Cell, average_precision, gain
from runs import Run, Study
from settings import SETTINGS, Setting
from tables import markdown

from ndft.probe import probe
from vantage.files import write_text
from vantage.terminal import figure, run_command

_HEADER = "Setting", "Best rival", "Best adversary", "Gain in AP", "The probe's margin that is left"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hit_uav", type=Path, help="HIT-UAV's folder")
    parser.add_argument("--output", type=Path, default=Path("output/adversary"), help="default: %(default)s")
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS)[:4])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1], help="to confirm with (default: 1)")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time; with a GPU, scorers (default: 2)")
    parser.add_argument("--options", nargs="+", default=(), metavar="KEY VALUE", help="config keys for every run")
    args = parser.parse_args()
    study = Study(args.hit_uav.resolve(), args.output.resolve(), 4, args.jobs, tuple(args.options))
    settings = {name: SETTINGS[name] for name in args.settings}
    study.run([Run(one.screened(), arm, 0) for one in settings.values() for arm in (*one.rivals(), *one.adversaries())])
    chosen = {
        name: [_best(study, one, arms) for arms in (one.rivals(), one.adversaries())] for name, one in settings.items()
    }
    study.run(
        [
            Run(f, arm, seed)
            for n, one in settings.items()
            for f in one.folds()
            for arm in chosen[n]
            for seed in args.seeds
        ]
    )
    screening = (
        [n, arm.title, figure(_screened(study, one, arm))]
        for n, one in settings.items()
        for arm in (*one.rivals(), *one.adversaries())
    )
    rows = ([name, *_compared(study, one, chosen[name], args.seeds)] for name, one in settings.items())
    text = f"{markdown(['Screening', '', 'AP'], screening)}\n\n{markdown(_HEADER, rows)}"
    write_text(study.output / "results.md", text + "\n")
    print(text)


def _screened(study: Study, setting: Setting, arm: Arm) -> float:
    return average_precision(study, Cell((setting.screened(),), arm, is_seen=False), 0)


def _best(study: Study, setting: Setting, arms: Sequence[Arm]) -> Arm:
    return max(arms, key=lambda arm: _screened(study, setting, arm))


def _compared(study: Study, setting: Setting, arms: Sequence[Arm], seeds: Sequence[int]) -> list[str]:
    (rival, adversary), folds = arms, setting.folds()
    found = gain(study, [(Cell(folds, rival, False), Cell(folds, adversary, False))], seeds)
    ours, theirs = (study.folder(Run(folds[0], arm, seeds[0])) for arm in (adversary, rival))
    finding = probe(ours, study.hit_uav if setting.is_real else study.home(folds[0]) / "data", theirs).get(
        setting.nuisance
    )
    left = "" if finding is None or finding.margin_left is None else f"{finding.margin_left:.0f}%"
    return [rival.title, adversary.title, f"{found.value:+.1f} ({found.interval(signed=True)})", left]


if __name__ == "__main__":
    raise SystemExit(run_command(main))
