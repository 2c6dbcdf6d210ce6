"""Detectron2 configs, read safely and with the types that people write."""

import ast
import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from detectron2.config import CfgNode, get_cfg
from detectron2.utils.file_io import PathManager

from vantage.errors import InputError, suggest
from vantage.files import read_yaml
from vantage.limits import require_modest

PathManager.set_logging(False)  # iopath's usage logger, which prints a traceback

_MAX_LAYERS = 50


def default_config() -> CfgNode:
    """Detectron2's defaults and the keys that both projects use. docs/training.md explains them."""
    cfg = get_cfg()
    cfg.PROJECT = ""
    cfg.SEED = 0
    cfg.OUTPUT_DIR = ""
    cfg.NUISANCES = CfgNode(new_allowed=True)
    cfg.DATASETS.CLASSES = CfgNode(new_allowed=True)
    cfg.DATASETS.GROUP_BY = ""
    cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS = False
    cfg.DATALOADER.NUM_WORKERS = -1
    cfg.INPUT.FRAME_SIZE = []
    cfg.TEST.TILING = True
    cfg.TEST.SCALE = 0.0
    cfg.MODEL.DEVICE = "auto"
    cfg.MODEL.TRAINABLE = ()
    cfg.MODEL.CLASS_NAMES = []
    cfg.MODEL.CATEGORY_IDS = []
    cfg.MODEL.TIMM = CfgNode({"NAME": "resnet18.tv_in1k", "OUT_FEATURES": ["res4"], "BLOCKS": []})
    cfg.MODEL.TIMM.FREEZE_STATISTICS = False
    cfg.SOLVER.OPTIMIZER = "SGD"
    cfg.SOLVER.PRECISION = "auto"
    cfg.SOLVER.IMS_PER_PASS = 0
    cfg.SOLVER.CLIP_GRADIENTS.CLIP_TYPE = "norm"
    return cfg


def presets_of(module_file: str) -> Path:
    """A wheel carries a project's presets inside its package; in a checkout they lie beside it."""
    package = Path(module_file).resolve().parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def find_config(name: str, presets: Path) -> Path:
    """A file by its path, or a shipped preset by its name."""
    shipped = {path.stem: path for path in presets.glob("*.yaml")}
    if Path(name).is_file():
        return Path(name)
    if preset := shipped.get(name.removesuffix(".yaml")):
        return preset
    raise InputError(f"There is no config file '{name}'. The presets are: {', '.join(sorted(shipped))}.")


def read_layers(path: Path, presets: Path, _children: Sequence[Path] = ()) -> list[tuple[Path, dict[str, Any]]]:
    """A YAML file's values after those of its _BASE_, which is a path relative to it or a preset's name."""
    if path.resolve() in _children:
        raise InputError(f"{path} is its own _BASE_.")
    values = read_yaml(path)
    bases = values.pop("_BASE_", [])
    layers = []
    for base in map(str, bases if isinstance(bases, list) else [bases]):
        beside = path.parent / Path(base).expanduser()
        found = beside if beside.is_file() and beside != path else find_config(base, presets)
        layers += read_layers(found, presets, (*_children, path.resolve()))
        if len(layers) + len(_children) > _MAX_LAYERS:
            raise InputError(f"{path} builds on more than {_MAX_LAYERS} configs.")
    return [*layers, (path, values)]


def merge_options(cfg: CfgNode, options: Sequence[str]) -> None:
    """Merge `KEY VALUE` pairs from the command line."""
    if len(options) % 2:
        raise InputError(f"Config options come in KEY VALUE pairs, but found: {' '.join(options)}")
    for key, text in zip(options[::2], options[1::2], strict=True):
        merge(cfg, nested(key, text), "command line")


def nested(key: str, value: Any) -> dict[str, Any]:
    """`A.B` and 1 as {"A": {"B": 1}}."""
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(value)


def replace_values(cfg: CfgNode, values: Mapping[str, Any], source: str) -> None:
    """As `merge`, but the nodes of free keys lose those that `values` lacks."""

    def clear(node: CfgNode) -> None:
        for child in (child for child in node.values() if isinstance(child, CfgNode)):
            child.clear() if child.is_new_allowed() else clear(child)

    clear(cfg)
    merge(cfg, values, source)


def merge(node: CfgNode, values: Mapping[Any, Any], source: str, prefix: str = "") -> None:
    """Merge values, converting each to its default's type. An empty mapping clears a node of free keys."""
    for key, value in values.items():
        key = str(key)
        name, is_open = prefix + key, node.is_new_allowed()
        if key not in node and not is_open:
            raise InputError(f"{source}: unknown config key {name}.{_nearest(key, node, prefix)}")
        default = None if is_open else node[key]
        if isinstance(value, str) and not isinstance(default, str):
            require_modest(value := _literal(value), f"{source}: {name}")
        if isinstance(value, dict) and (is_open or isinstance(default, CfgNode)):
            if not isinstance(node.get(key), CfgNode) or (not value and node[key].is_new_allowed()):
                node[key] = CfgNode(new_allowed=True)
            merge(node[key], value, source, f"{name}.")
        else:
            node[key] = _convert(value, default, f"{source}: {name}")


def plain(node: Any) -> Any:
    """A config as builtins, in its own order."""
    if isinstance(node, Mapping):
        return {key: plain(value) for key, value in node.items()}
    return [plain(item) for item in node] if isinstance(node, list | tuple) else node


def dump(cfg: CfgNode) -> str:
    """Unlike `cfg.dump()`, keeps the order of keys, which is that of merged classes and of nuisances."""
    return yaml.safe_dump(plain(cfg), sort_keys=False, default_flow_style=None, allow_unicode=True)


def differences(old: Any, new: Any, name: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The (key, old, new) at which two plain configs differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        yield name, old, new


def require_at_least(cfg: CfgNode, key: str, least: float, below: float = math.inf) -> None:
    value = functools.reduce(operator.getitem, key.split("."), cfg)
    if isinstance(value, bool) or not isinstance(value, int | float) or not least <= value < below:
        limit = f" and below {below:g}" if below < math.inf else ""
        raise InputError(f"{key} must be a number of at least {least:g}{limit}, not {value!r}.")


@contextmanager
def building(source: str) -> Iterator[None]:
    """Detectron2 meets a wrong name or size with an assertion or a failed look-up, deep in a constructor."""
    try:
        yield
    except (AssertionError, ArithmeticError, LookupError, NotImplementedError, TypeError, ValueError) as error:
        raise InputError(f"{source} has a setting that cannot be used. {type(error).__name__}: {error}") from error


def _nearest(key: str, node: CfgNode, prefix: str) -> str:
    """A key that lacks its section, or else one that is misspelt."""
    for section, values in node.items():
        if isinstance(values, CfgNode) and key.upper() in values:
            return suggest(f"{prefix}{section}.{key}", (f"{prefix}{section}.{name}" for name in values))
    return suggest(prefix + key, (prefix + name for name in node))


def _literal(text: str) -> Any:
    """`(1, 2)` and `1e-4` as Python spells them, `true` and `[a, b]` as YAML does, or else the text."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):  # as its documentation lists
        try:
            return yaml.safe_load(text) if text.startswith(("[", "{")) or text.lower() in ("true", "false") else text
        except (yaml.YAMLError, ValueError, RecursionError):
            return text


def _convert(value: Any, default: Any, name: str) -> Any:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if default is None or type(value) is type(default):
        return value
    if isinstance(default, list | tuple) and not isinstance(value, dict | None):
        return type(default)(value if isinstance(value, list | tuple) else [value])
    if isinstance(default, str) and not isinstance(value, dict | list | tuple):
        return "" if value is None else str(value)
    if is_number and (isinstance(default, float) or (type(default) is int and float(value).is_integer())):
        return type(default)(value)
    kinds = {bool: "True or False", int: "a whole number", float: "a number", str: "text", CfgNode: "a mapping"}
    raise InputError(f"{name} must be {kinds.get(type(default), 'a list')}, not {value!r}.")
