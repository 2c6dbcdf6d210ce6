"""A comparison as a page and as tables in the terminal."""

from pathlib import Path

import numpy as np

from ndft.compare import Arm, Comparison, Difference
from ndft.reports.boxed import BLUE, GREEN, RED, boxed, per_frame
from vantage.data.names import short_dataset_name, short_names
from vantage.outputs import Outputs
from vantage.reports.examples import top_frames
from vantage.reports.page import Gallery, PageRow, PageTable, Section, is_page, write_page
from vantage.scoring import intervals
from vantage.scoring.boxes import Flags
from vantage.terminal import figure, print_table, print_warnings

_FRAMES_EACH = 6
_TONES = {"better": "good", "worse": "bad"}


def print_comparison(comparison: Comparison) -> None:
    for arm, differences in comparison.challengers:
        table = _table(comparison, arm, differences)
        title = f"{arm.name} against {comparison.reference.name}: {comparison.metric} ({comparison.protocol} protocol)"
        print_table(title, table.header, [[row.cells for row in part] for part in table.parts])
        print(_verdict(comparison, arm, differences), arm.contrast, *_caveats(comparison, arm, differences), sep="\n")
        print_warnings(comparison.warnings(arm))


def write_comparison(path: Path, comparison: Comparison) -> None:
    reference, sections = comparison.reference, []
    for arm, differences in comparison.challengers:
        method = f"{comparison.metric} under the {comparison.protocol} protocol. {intervals.METHOD}"
        notes = [method, *_caveats(comparison, arm, differences)]
        lead, table = _verdict(comparison, arm, differences), _table(comparison, arm, differences)
        title, warnings = f"{arm.name} against {reference.name}", comparison.warnings(arm)
        sections += [Section(title, [lead, arm.contrast], [table], notes, warnings=warnings), _changes(reference, arm)]
    arms = [reference, *(arm for arm, _ in comparison.challengers)]
    names = iter(short_names([path for arm in arms for path in arm.paths]))  # the page may be shared
    facts = [("Scored on", short_dataset_name(comparison.dataset))]
    facts += [(arm.name, ", ".join(next(names) for _ in arm.paths)) for arm in arms]
    with Outputs(path.parent, f"compare {path.name}", [path.name], recognise=is_page) as outputs:
        write_page(
            outputs.draft / path.name,
            f"{', '.join(arm.name for arm in arms[1:])} against {reference.name}",
            facts,
            sections,
        )


def _table(comparison: Comparison, arm: Arm, differences: list[Difference]) -> PageTable:
    def mean(scores: list[float]) -> str:
        return figure(float(np.mean(scores))) + (f" ± {np.std(scores, ddof=1):.1f}" if len(scores) > 1 else "")

    parts: dict[str, list[PageRow]] = {}
    for one in differences:
        change = one.change
        cells = [
            one.subset.title,
            mean(one.before),
            mean(one.after),
            f"{change.value:+.1f}",
            change.interval(signed=True),
        ]
        tone = _TONES.get(change.verdict, "") + ("" if one.subset.nuisance else " total")
        parts.setdefault(one.subset.nuisance, []).append(
            PageRow([*cells, str(change.groups), change.verdict], tone=tone)
        )
    header = ["Condition", comparison.reference.name, arm.name, "Difference", "Interval", "Groups", "Verdict"]
    return PageTable(header, list(parts.values()))


def _verdict(comparison: Comparison, arm: Arm, differences: list[Difference]) -> str:
    *conditions, overall = differences
    change, reference = overall.change, comparison.reference.name
    claim = f"{arm.name} is {change.verdict} than {reference}"
    if change.verdict not in _TONES:
        claim = f"Can't tell {arm.name} from {reference}"
    text = f"{claim} overall: {change.value:+.1f} {comparison.metric} ({change.interval(signed=True)})."
    for verdict in _TONES:
        if titles := [one.subset.title for one in conditions if one.change.verdict == verdict]:
            text += f" It is {verdict} in {'; '.join(titles)}."
    return text


def _caveats(comparison: Comparison, arm: Arm, differences: list[Difference]) -> list[str]:
    lone = [one.name for one in (comparison.reference, arm) if len(one.runs) == 1]
    caveats = ["± is the standard deviation over seeds, whose uncertainty the intervals include."] * (len(lone) < 2)
    if lone:
        caveats.append(
            f"With one run of {' and of '.join(lone)}, the verdicts are about these models. "
            "To judge a recipe, compare sets of seeds."
        )
    if any(one.change.margin is None for one in differences):
        caveats.append(intervals.TOO_FEW)
    if any(one.change.verdict in _TONES for one in differences[:-1]):
        caveats.append("Between equal models, about one row in twenty gets a verdict by chance.")
    return caveats


def _changes(reference: Arm, arm: Arm) -> Section:
    def found(one: Arm) -> Flags:
        return np.mean([run.table.found(run.table.best_thresholds()) for run in one.runs], axis=0) > 0.5

    scored, before, after = reference.runs[0], found(reference), found(arm)
    both, lost, gained = (scored.table.targets[kind] for kind in (before & after, before & ~after, after & ~before))
    gains, losses = (per_frame(boxes, len(scored.records)) for boxes in (gained, lost))
    galleries = []
    for title, counts, layers in (
        ("Most newly found", gains, [(both, GREEN), (lost, BLUE), (gained, RED)]),
        ("Most newly lost", losses, [(both, GREEN), (gained, RED), (lost, BLUE)]),
    ):
        frames = top_frames(counts, scored.records, _FRAMES_EACH)
        if pictures := boxed(scored, ((i, f"{gains[i]} newly found, {losses[i]} lost") for i in frames), layers):
            galleries.append(Gallery(pictures, title))
    lead = (
        f"Of {len(before)} objects, {arm.name} finds {len(gained)} that {reference.name} misses, and loses {len(lost)}."
    )
    note = (
        "Each run is taken at IoU 0.5 and at each class's score of best F1. A set finds what most of its runs find. "
        "The frames are the extremes, so judge by the table."
    )
    legend = [(RED, "newly found"), (BLUE, "newly lost"), (GREEN, "found by both")]
    return Section(f"What {arm.name} finds and loses", [lead], notes=[note], legend=legend, galleries=galleries)
