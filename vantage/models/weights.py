"""The weights that a model starts from. Whatever does not fit is refused, not skipped."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence

from detectron2.checkpoint.c2_model_loading import align_and_update_state_dicts
from detectron2.config import CfgNode
from torch import Tensor, nn

from vantage.data.dataset import Record
from vantage.errors import InputError, abridge
from vantage.models import imagenet
from vantage.models.checkpoint import Checkpoint, read_checkpoint

logger = logging.getLogger(__name__)
logging.getLogger("detectron2.checkpoint.c2_model_loading").setLevel(logging.ERROR)


def read_start(cfg: CfgNode, records: Sequence[Record], resumed: Checkpoint | None = None) -> Checkpoint | None:
    """Read MODEL.WEIGHTS, and set in `cfg` the input convention that those weights were trained with."""
    if not cfg.MODEL.WEIGHTS:
        cfg.MODEL.BACKBONE.FREEZE_AT = 0
        imagenet.adopt_convention(cfg)
        return resumed
    if cfg.MODEL.WEIGHTS == imagenet.KEYWORD and not resumed:
        return imagenet.fetch(cfg, records)
    start = resumed or read_checkpoint(cfg.MODEL.WEIGHTS)
    if start.exported:
        raise InputError(f"{start.source} is an export, which cannot be trained further. Start from its checkpoint.")
    if start.config:
        model = start.config["MODEL"]
        cfg.INPUT.FORMAT = start.config["INPUT"]["FORMAT"]
        cfg.MODEL.PIXEL_MEAN, cfg.MODEL.PIXEL_STD = model["PIXEL_MEAN"], model["PIXEL_STD"]
        cfg.MODEL.RESNETS.STRIDE_IN_1X1 = model["RESNETS"]["STRIDE_IN_1X1"]
    elif not start.needs_matching and not any(name.startswith("backbone.") for name in start.weights):
        return imagenet.from_file(cfg, records, start)
    return start


def load_weights(
    model: nn.Module,
    needed: dict[str, Tensor],
    checkpoint: Checkpoint,
    replaceable: Callable[[str], bool] = lambda name: False,
) -> None:
    """Load the tensors named in `needed`, a part of the model's state.

    Args:
        replaceable: says which tensors a fine-tune may leave as initialised if the checkpoint's have
            another shape.
    """
    given = checkpoint.weights
    if checkpoint.needs_matching:
        given = align_and_update_state_dicts(needed, given, c2_conversion=checkpoint.from_caffe2)
    fitting = {name: given[name] for name in needed if name in given and given[name].shape == needed[name].shape}
    is_backbone = checkpoint.needs_matching and not any(name.startswith("proposal_generator.") for name in fitting)
    # Caffe2 folded the normalisation statistics into the scales, and the defaults are the identity.
    optional = ("num_batches_tracked", *(("running_mean", "running_var") if checkpoint.from_caffe2 else ()))
    unfit = [
        name
        for name in needed
        if name not in fitting and not name.endswith(optional) and (imagenet.covers(name) or not is_backbone)
    ]
    if refused := [name for name in unfit if not (name in given and replaceable(name))]:
        causes = (
            f"{name} is {list(given[name].shape)}, not {list(needed[name].shape)}" if name in given else f"no {name}"
            for name in refused
        )
        raise InputError(f"{checkpoint.source} does not fit the configured model: {abridge(causes, 3)}.")
    # Every tensor of a ResNet-50 has a namesake in a ResNet-101, so only the surplus shows that mistake.
    if (blocks := _last_block(checkpoint.weights)) > _last_block(needed) >= 0:
        raise InputError(
            f"{checkpoint.source} is of a deeper network than the configured one: res4 has {blocks + 1} blocks."
        )
    if unfit:
        logger.info("These layers have a new shape and start afresh: %s.", abridge(unfit))
    model.load_state_dict(model.state_dict() | fitting)


def _last_block(names: Iterable[str]) -> int:
    return max(
        (int(match[1]) for name in names if (match := re.search(r"(?:res4|layer3)[._](\d+)[._]", name))), default=-1
    )
