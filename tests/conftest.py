import os

import pytest
from hypothesis import settings
from toys import TINY_FAST, TINY_SEGMENTER, make_climbs, make_coco, make_uavdt, make_visdrone, options

os.environ["HF_HUB_OFFLINE"] = "1"  # tests download nothing
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some import ONNX Runtime before Vantage

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DETECTRON2_DATASETS", raising=False)


@pytest.fixture(scope="session")
def coco(tmp_path_factory):
    return make_coco(tmp_path_factory.mktemp("coco"))


@pytest.fixture(scope="session")
def benchmarks(tmp_path_factory):
    """A folder to use as $DETECTRON2_DATASETS."""
    root = tmp_path_factory.mktemp("datasets")
    make_uavdt(root / "UAVDT")
    make_visdrone(root / "VisDrone")
    return root


@pytest.fixture
def prepare(coco):
    """Makes a trainer for a tiny `fast` model, with further options."""
    from ndft.project import NDFT
    from vantage.models.jobs import Job

    def make(text="", preset="fast-ndft", dataset=coco, base=TINY_FAST, **pairs):
        return NDFT().prepare_training(Job(preset, dataset and str(dataset), opts=[*base, *options(text, **pairs)]))

    return make


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A dataset, and the run folder of a tiny model that has learnt it."""
    from ndft.cli import main

    root = tmp_path_factory.mktemp("trained")
    data = make_coco(root / "data", train=48, val=12)
    more = options("SOLVER.MAX_ITER 160 SOLVER.BASE_LR 0.004 SOLVER.WARMUP_ITERS 10", OUTPUT_DIR=root / "run")
    more += options("NDFT.GAMMA.altitude 0 NDFT.GAMMA.view 0 NDFT.GAMMA.weather 0")
    assert main(["train", "--config-file", "fast", "--dataset", str(data), *TINY_FAST, *more]) == 0
    return data, root / "run"


@pytest.fixture(scope="session")
def segmenter_run(tmp_path_factory):
    """Climbs, and the run folder of a tiny segmenter that has learnt them from their first poses."""
    from viewseg.cli import main

    root = tmp_path_factory.mktemp("segmenter")
    data = make_climbs(root / "data", train=6)
    more = options("SOLVER.MAX_ITER 80 SOLVER.BASE_LR 0.01", OUTPUT_DIR=root / "run")
    assert main(["train", "--config-file", "fast", "--dataset", str(data), *TINY_SEGMENTER, *more]) == 0
    return data, root / "run"
