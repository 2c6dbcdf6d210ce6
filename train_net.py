#!/usr/bin/env python
"""Train or score a Vantage model. The config's PROJECT key picks the project."""

import argparse
import sys
from pathlib import Path

from vantage.models.jobs import Job, add_job_arguments, job_from
from vantage.terminal import run_command

# So that a checkout runs without being installed.
sys.path[1:1] = [str(folder) for folder in sorted(Path(__file__).resolve().parent.glob("projects/*/"))]


def run(job: Job) -> None:
    from ndft.project import NDFT
    from vantage.engine.projects import pick_project
    from viewseg.project import ViewSeg

    pick_project(job, [NDFT(), ViewSeg()]).run(job)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_job_arguments(parser)
    arguments = parser.parse_intermixed_args()
    sys.exit(run_command(lambda: run(job_from(arguments))))
