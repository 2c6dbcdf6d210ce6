"""Which project a job is for."""

from collections.abc import Mapping, Sequence
from typing import Any

from vantage.engine.run import Project
from vantage.errors import InputError, choose
from vantage.models import config
from vantage.models.checkpoint import read_checkpoint
from vantage.models.jobs import Job


def pick_project(job: Job, projects: Sequence[Project]) -> Project:
    """The project that the job's config or model names in PROJECT; the first if it names none."""
    layers: list[Mapping[str, Any]] = []
    if job.config_file:
        errors = []
        for project in projects:  # a preset's name may be any project's
            try:
                path = config.find_config(job.config_file, project.presets)
                layers = [values for _, values in config.read_layers(path, project.presets)]
                break
            except InputError as error:
                errors.append(error)
        else:
            raise errors[0]
    elif source := dict(zip(job.opts[::2], job.opts[1::2], strict=False)).get("MODEL.WEIGHTS"):
        layers = [read_checkpoint(source).config or {}]
    name = next((values["PROJECT"] for values in reversed(layers) if values.get("PROJECT")), projects[0].name)
    return choose("PROJECT", str(name), {project.name: project for project in projects})
