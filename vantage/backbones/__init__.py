"""Backbones. Importing this package adds timm's to Detectron2's registry."""

from vantage.backbones.timm_backbone import TimmBackbone

__all__ = ["TimmBackbone"]
