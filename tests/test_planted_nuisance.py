"""Algorithm 1 on a toy set whose night frames are less blue, judged by a probe that never met the adversary.

The detector is one convolution that marks the object's cell, so that a run takes seconds. Objects show in
all three colours, so the baseline has reason to keep the blue. The feature map has one channel: in spare
channels the nuisance survives, fainter, and a probe that standardises its input still finds it.
"""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn
from toys import options

from ndft.adversary import Adversary
from ndft.config import default_config
from ndft.trainer import NDFTTrainer
from vantage.models.config import merge_options


class Frames:
    weights = np.ones(10_000)

    def __getitem__(self, index):
        night, (row, column) = index % 2, np.random.randint(4, size=2)
        image = np.random.normal(0, 1, (3, 8, 8)).astype(np.float32)
        image[:, 2 * row : 2 * row + 2, 2 * column : 2 * column + 2] += 1.8
        image[2] += -0.5 if night else 0.5
        return {"image": image, "cell": 4 * row + column, "night": night}


class ToyDetector(nn.Module):
    def __init__(self, gamma):
        super().__init__()
        self.backbone = nn.Conv2d(3, 1, 2, 2)
        self.head = nn.Conv2d(1, 1, 1)
        self.adversary = Adversary(1, {"weather": 2}, {"weather": gamma}, levels=[4], width=32, queue_size=1024)

    def look(self, batch):
        images, cells, night = (torch.tensor(np.array([x[key] for x in batch])) for key in ("image", "cell", "night"))
        return self.backbone(images), cells, night

    def forward(self, batch, adversarial):
        features, cells, night = self.look(batch)
        losses = {"loss_cell": F.cross_entropy(self.head(features).flatten(1), cells)}
        return losses | (self.adversary(features, night[:, None]) if adversarial else {})

    @torch.no_grad()
    def show_adversary(self, batch):
        features, _, night = self.look(batch)
        self.adversary(features, night[:, None])

    def train_in(self, precision):
        assert precision == torch.float32


def train_and_probe(gamma, schedule, seed):
    """The accuracy of a new classifier on frozen features of new frames, and the share of objects found."""
    cfg = default_config()
    merge_options(
        cfg,
        options(
            "MODEL.DEVICE cpu SOLVER.OPTIMIZER Adam SOLVER.BASE_LR 0.01 SOLVER.LR_SCHEDULER_NAME WarmupCosineLR "
            "SOLVER.WARMUP_ITERS 0 SOLVER.MAX_ITER 600 SOLVER.IMS_PER_BATCH 32 SOLVER.PRECISION fp32 "
            "NDFT.WARMUP_FRACTION 0.2 NDFT.HEAD_STEPS 40 NDFT.RESTART_PERIOD 240 "
            "NDFT.REPLAY.BETA 0.9 NDFT.HEAD.BATCH_SIZE 64 NDFT.MONITOR.MAX_STEPS 1",
            NDFT__GAMMA__weather=gamma,
            NDFT__SCHEDULE=schedule,
            SEED=seed,
        ),
    )
    torch.manual_seed(seed)
    model = ToyDetector(gamma)
    NDFTTrainer(cfg, model, Frames()).train()
    with torch.no_grad():
        features, cells, night = model.look([Frames()[index] for index in range(4000)])
        found = (model.head(features).flatten(1).argmax(dim=1) == cells).float().mean().item()
    probe = make_pipeline(StandardScaler(), LogisticRegression()).fit(features[:2000].flatten(1), night[:2000])
    return probe.score(features[2000:].flatten(1), night[2000:]), found


@pytest.fixture(scope="module")
def baseline():
    return train_and_probe(0, "replay", seed=0)


@pytest.mark.parametrize("schedule", ["monitor", "replay"])
def test_a_fresh_probe_finds_the_nuisance_in_the_baseline_and_much_less_of_it_in_ndft(baseline, schedule):
    probe, found = train_and_probe(10, schedule, seed=0)
    assert baseline[0] > 0.95
    assert probe - 0.5 < (baseline[0] - 0.5) / 2
    assert min(found, baseline[1]) > 0.95  # hidden by learning, not by ruining the features
