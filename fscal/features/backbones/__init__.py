"""Frozen encoders: frames in, one vector a step out."""

import torch

from fscal.features.backbones.base import Backbone
from fscal.features.backbones.motion import Motion
from fscal.features.backbones.two_stream import PRESETS, TwoStream

__all__ = ["Backbone", "is_timm", "load_backbone"]


def is_timm(name: str) -> bool:
    return name not in (*PRESETS, Motion.name)


def load_backbone(name: str, device: torch.device) -> Backbone:
    """`name` is a preset, "motion" or a timm model."""
    if is_timm(name):
        from fscal.features.backbones.timm import (
            Timm,  # on demand: timm needs a torchvision that matches torch
        )

        return Timm(name, device)
    return TwoStream(name, device) if name in PRESETS else Motion(device)
