"""report.html: a project's sections, with the training curves and the model's origin."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vantage.data.names import short_dataset_name
from vantage.reports.page import Section, write_page
from vantage.reports.training import training_sections

UNSCORED = [Section("Scores", ["There is no val or test split to score."])]


def write_report(
    folder: Path, model: Path, trained_by: Mapping[str, Any] | None, dataset: str, sections: Sequence[Section]
) -> None:
    """`trained_by` is the config that the model's file holds, if it holds one."""
    run = model.resolve().parent
    facts = {"Model": f"{run.name}/{model.name}", "Scored on": dataset}
    if trained_by:
        facts["Trained on"] = ", ".join(map(short_dataset_name, trained_by["DATASETS"]["TRAIN"]))
        facts["Steps"] = f"{trained_by['SOLVER']['MAX_ITER']}, with seed {trained_by['SEED']}"
    is_in_run = (run / "config.yaml").exists() and model.suffix == ".pth"
    curves = training_sections(run / "metrics.json") if is_in_run else []
    title = (run.name if is_in_run else model.name) + (f" on {dataset}" if dataset else "")
    shown = [fact for fact in facts.items() if fact[1]]
    write_page(
        folder / "report.html",
        title,
        shown,
        [*sections[:-1], *curves, *sections[-1:]] if len(sections) > 1 else [*sections, *curves],
    )
