"""What differs between the two sides of a comparison, in words, so that a gain is not put down to the wrong cause."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ndft.config import default_config
from ndft.run_sets import detections_of
from vantage.data.names import short_dataset_name
from vantage.data.provenance import TrainedOn
from vantage.errors import abridge
from vantage.models import config
from vantage.scoring.results import config_beside

# These do not change a model's results, or follow from other keys.
_IDLE = (
    *("OUTPUT_DIR", "SEED", "MODEL.DEVICE", "DATALOADER.NUM_WORKERS", "SOLVER.CHECKPOINT_PERIOD", "TEST.EVAL_PERIOD"),
    *("DATASETS.TEST", "NUISANCES", "NDFT.HEAD.CLASSES", "NDFT.GAMMA", "NDFT.REQUIRE_LABELS", "INPUT.RANGING.ENABLED"),
    *("DATALOADER.CACHE_GB", "SOLVER.CUDA_GRAPHS", "INPUT.OBJECT_SIZES"),
)


def contrast(before: Sequence[Path], after: Sequence[Path], names: tuple[str, str]) -> str:
    """A sentence or two, from the configs that lie beside each side's results."""
    sides = [[_described(path) for path in paths] for paths in (before, after)]
    if unknown := [name for name, side in zip(names, sides, strict=True) if not all(side)]:
        return f"The results of {' and of '.join(unknown)} come without a config, so what differs is not known."
    first, second = sides[0][0], sides[1][0]
    found = list(_differences(first, second))
    frames = [TrainedOn.read(detections_of(paths[0]).parent).frames for paths in (before, after)]
    if all(frames) and frames[0] != frames[1]:
        found.append("the training frames")
    if {one["SEED"] for one in sides[0]} != {one["SEED"] for one in sides[1]}:
        found.append("the seed")
    text = f"From {names[0]} to {names[1]}, this differs: {abridge(found, 12)}."
    if not found:
        text = f"{names[0]} and {names[1]} have the same settings."
    elif len(found) > 1:
        text += " The comparison cannot tell which of these matters."
    for name, side in zip(names, sides, strict=True):
        if mixed := [one for other in side[1:] for one in _differences(side[0], other) if "MODEL.WEIGHTS" not in one]:
            text += f" The runs of {name} differ among themselves in more than the seed: {mixed[0]}."
    return text


def _described(path: Path) -> dict[str, Any]:
    if not (values := config_beside(detections_of(path))):
        return {}
    config.merge(cfg := default_config(), values, str(path))
    return dict(config.plain(cfg))


def _differences(first: dict[str, Any], second: dict[str, Any]) -> Iterator[str]:
    ranges, gammas = ([_ranging(one) for one in (first, second)], [_adversary(one) for one in (first, second)])
    if ranges[0] != ranges[1]:
        yield "the use of flight logs ({} → {})".format(*ranges)
    if gammas[0] != gammas[1]:
        yield "the adversary ({} → {})".format(*gammas)
    unused = ("INPUT.RANGING",) * ("off" in ranges) + ("NDFT.",) * ("none" in gammas)
    for key, *values in config.differences(first, second):
        if not key.startswith(_IDLE + unused):
            yield "{} ({} → {})".format(key, *(_shown(key, value) for value in values))


def _ranging(values: dict[str, Any]) -> str:
    return "on" if values["INPUT"]["RANGING"]["ENABLED"] else "off"


def _adversary(values: dict[str, Any]) -> str:
    """A head whose γ is 0 does not affect the detector."""
    return " + ".join(f"{name} γ = {gamma:g}" for name, gamma in values["NDFT"]["GAMMA"].items() if gamma) or "none"


def _shown(key: str, value: Any) -> str:
    """Without the folders above a path, since the page may be shared."""
    if key == "DATASETS.TRAIN":
        return " + ".join(map(short_dataset_name, value))
    return "/".join(Path(value).parts[-2:]) or "random" if key == "MODEL.WEIGHTS" else str(value)
