"""The adversary takes a feature map and nuisance labels. It knows nothing of R-CNN, so any model can use it."""

from ndft.adversary.adversary import Adversary
from ndft.adversary.head_trainer import HeadTrainer

__all__ = ["Adversary", "HeadTrainer"]
