"""`predict` in several processes."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toys import make_video, save, scene

from ndft.cli import main
from vantage.footage.clips import Clip, Source
from vantage.footage.shares import deal

EXPORT = Path(__file__).parent / "checkpoints/format-1.onnx"


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("[!.]*.*")}


@pytest.mark.parametrize("keeps_whole", [False, True])
def test_each_frame_goes_to_one_process_and_the_loads_are_even(keeps_whole):
    counts = {"a.mp4": 30, "b.jpg": 100, "c.jpg": 3, "d.mp4": 29}
    clips = [Clip(name, [Source(Path(name), name, name)]) for name in counts]
    shares = deal(clips, list(counts.values()), 2, lambda clip: keeps_whole)
    dealt = [(share.clip.name, index) for share in shares for index in range(counts[share.clip.name])[share.part]]
    assert dealt == [(name, index) for name, count in counts.items() for index in range(count)]
    loads = sorted(sum(share.frames for share in shares if share.rank == rank) for rank in (0, 1))
    assert loads == ([62, 100] if keeps_whole else [80, 82])


@pytest.mark.parametrize("more", [[], pytest.param(["--track"], marks=pytest.mark.slow)])
def test_torchrun_gives_the_one_result_that_a_single_process_would(more, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    rng = np.random.default_rng(0)
    for index in range(9):
        save(Path(f"archive/photos/{index}.png"), scene(rng)[0])
    Path("archive/photos/5.png").write_text("damaged")
    shutil.copy(make_video("archive/a.mp4", [scene(rng)[0]] * 4), "archive/b.mp4")
    command = ["predict", str(EXPORT), "archive", *more, "--output"]
    assert main([*command, "alone"]) == 2
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    done = subprocess.run(
        [*launch, "--nproc-per-node", "2", "-m", "ndft.cli", *command, "shared"], capture_output=True, text=True
    )
    assert done.stdout.count("in 16 frames; 1 of the files had faults") == 1, done.stderr
    assert files("shared") == files("alone") and len(files("alone")) >= 12
