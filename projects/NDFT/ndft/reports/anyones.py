"""The whole report for anyone's detections: the work of `ndft score --output`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from ndft.reports.detections import run_sections
from vantage.errors import InputError
from vantage.files import write_text
from vantage.outputs import Outputs
from vantage.reports.page import write_page
from vantage.scoring.analysis import Analysis
from vantage.scoring.files import FileScores

REPORT = "report.html"


def write_scores(output: Path, scores: FileScores, dataset: Path, source: Path) -> dict[str, Any]:
    """Returns what results.json holds."""
    if not scores.scored:
        raise InputError("Tracks have no report. Leave out --output; --json prints their scores.")
    with Outputs(output, "score", ["results.json", REPORT]) as outputs:
        results = scores.results | (analysis := Analysis.of(scores.scored)).results()
        write_text(outputs.draft / "results.json", json.dumps(results, indent=2))
        first, *others = run_sections(analysis)
        name, scored_on = source.resolve().name, f"{dataset.resolve().name}-{results['split']}"
        facts = [("Detections", name), ("Scored on", scored_on)]
        write_page(
            outputs.draft / REPORT,
            f"{name} on {scored_on}",
            facts,
            [replace(first, warnings=results["warnings"]), *others],
        )
    return results
