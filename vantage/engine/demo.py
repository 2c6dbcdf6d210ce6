"""What the projects' demos share. A demo that was stopped goes on where it was."""

import contextlib
import io
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from vantage.data.condition_table import FILE_NAME
from vantage.engine.distributed import in_processes
from vantage.engine.run import Project
from vantage.engine.scorer import Scorer
from vantage.errors import InputError
from vantage.models.jobs import Job
from vantage.synthetic.datasets import render_dataset
from vantage.synthetic.plan import Plan

logger = logging.getLogger(__name__)


def render_town(output: Path, plan: Plan) -> Path:
    """Returns the dataset's folder."""
    town = output / "town"
    if not town.exists() and any(output.glob("[!.]*")):
        raise InputError(f"{output} holds other files than a demo's. Choose another --output.")
    if not (town / FILE_NAME).exists():
        logger.info("Rendering %d synthetic frames into %s", plan.total_frames, town)
        render_dataset(town, plan)
    return town


def train_side_by_side(project: Project, jobs: Sequence[Job]) -> None:
    """A process for each job, since small models make poor use of several threads. Only the last shows progress."""
    in_processes(partial(_train, project, jobs), len(jobs))


def _train(project: Project, jobs: Sequence[Job], index: int) -> None:
    if index < len(jobs) - 1:
        logging.disable(logging.WARNING)
    for module in (Project.__module__, Scorer.__module__):  # the demo says where the results are
        logging.getLogger(module).setLevel(logging.ERROR)
    with contextlib.redirect_stdout(io.StringIO()):
        project.run(jobs[index])
